# yaml-language-server: $schema=../scenario.schema.json
# The tasks and their answer keys were written by a model, so the keys are model-labelled. All data is made up.
description: A suite that shows whether a model batches the calls that it can, and waits where it must
system: You are an assistant with tools. Use them when you need them, and answer briefly.
max_requests: 10

tools:
  - name: get_weather
    description: Gives today's weather in a city.
    input_schema: { type: object, properties: { city: { type: string } }, required: [city] }
    latency: 700ms
    effect: read
  - name: get_local_time
    description: Gives the current time in a city.
    input_schema: { type: object, properties: { city: { type: string } }, required: [city] }
    latency: 300ms
    effect: read
  - name: get_flight
    description: Gives a flight's status, gate and destination city.
    input_schema: { type: object, properties: { flight: { type: string } }, required: [flight] }
    latency: 900ms
    effect: read
  - name: get_booking
    description: Gives a booking's flight and seat.
    input_schema: { type: object, properties: { booking: { type: string } }, required: [booking] }
    latency: 600ms
    effect: read
  - name: change_seat
    description: Moves a booking to another seat.
    input_schema:
      { type: object, properties: { booking: { type: string }, seat: { type: string } }, required: [booking, seat] }
    latency: 800ms
    effect: write
  - name: get_stock
    description: Gives the units in stock of one product.
    input_schema: { type: object, properties: { sku: { type: string } }, required: [sku] }
    latency: 500ms
    effect: read
  - name: get_price
    description: Gives the price of one product.
    input_schema: { type: object, properties: { sku: { type: string } }, required: [sku] }
    latency: 400ms
    effect: read
  - name: get_order
    description: Gives an order's status, product and tracking code.
    input_schema: { type: object, properties: { order: { type: string } }, required: [order] }
    latency: 800ms
    effect: read
  - name: track_parcel
    description: Says where a parcel is, from its tracking code.
    input_schema: { type: object, properties: { tracking: { type: string } }, required: [tracking] }
    latency: 1.2s
    effect: read
  - name: cancel_order
    description: Cancels an order.
    input_schema: { type: object, properties: { order: { type: string } }, required: [order] }
    latency: 900ms
    effect: write
  - name: read_file
    description: Gives the text of one file.
    input_schema: { type: object, properties: { path: { type: string } }, required: [path] }
    latency: 100ms
    effect: read
  - name: list_files
    description: Lists the files in one folder.
    input_schema: { type: object, properties: { folder: { type: string } }, required: [folder] }
    latency: 100ms
    effect: read
  - name: get_ticket
    description: Gives a ticket's title, state and owner's user id.
    input_schema: { type: object, properties: { ticket: { type: integer } }, required: [ticket] }
    latency: 600ms
    effect: read
  - name: get_user
    description: Gives a user's name and team, from the user id.
    input_schema: { type: object, properties: { user: { type: string } }, required: [user] }
    latency: 400ms
    effect: read
  - name: close_ticket
    description: Closes a ticket.
    input_schema: { type: object, properties: { ticket: { type: integer } }, required: [ticket] }
    latency: 700ms
    effect: write
  - name: get_health
    description: Says whether a service is healthy, and which host it runs on.
    input_schema: { type: object, properties: { service: { type: string } }, required: [service] }
    latency: 1s
    effect: read
  - name: get_disk_usage
    description: Gives the share of a host's disk that is in use.
    input_schema: { type: object, properties: { host: { type: string } }, required: [host] }
    latency: 1.5s
    effect: read
  - name: restart_service
    description: Restarts a service.
    input_schema: { type: object, properties: { service: { type: string } }, required: [service] }
    latency: 3s
    effect: write
  - name: get_quote
    description: Gives the latest price of one share, from its ticker.
    input_schema: { type: object, properties: { ticker: { type: string } }, required: [ticker] }
    latency: 500ms
    effect: read
  - name: get_rate
    description: Gives the value of one currency in US dollars, from its ISO code.
    input_schema: { type: object, properties: { currency: { type: string } }, required: [currency] }
    latency: 400ms
    effect: read
  - name: get_balance
    description: Gives the balance of an account.
    input_schema: { type: object, properties: { account: { type: string } }, required: [account] }
    latency: 700ms
    effect: read
  - name: get_invoice
    description: Gives an invoice's amount and the account that it is billed to.
    input_schema: { type: object, properties: { invoice: { type: string } }, required: [invoice] }
    latency: 600ms
    effect: read
  - name: pay_invoice
    description: Pays an invoice.
    input_schema: { type: object, properties: { invoice: { type: string } }, required: [invoice] }
    latency: 1.5s
    effect: write
  - name: find_book
    description: Finds a book by its title, and gives its copy id.
    input_schema: { type: object, properties: { title: { type: string } }, required: [title] }
    latency: 800ms
    effect: read
  - name: get_copy
    description: Says whether a copy of a book is on its shelf, from the copy id.
    input_schema: { type: object, properties: { copy: { type: string } }, required: [copy] }
    latency: 400ms
    effect: read
  - name: get_hours
    description: Gives the opening hours of one branch of the library.
    input_schema: { type: object, properties: { branch: { type: string } }, required: [branch] }
    latency: 300ms
    effect: read
  - name: reserve_copy
    description: Reserves a copy of a book, from the copy id.
    input_schema: { type: object, properties: { copy: { type: string } }, required: [copy] }
    latency: 900ms
    effect: write

tasks:
  - name: three-cities
    tags: [fan-out]
    tools: &travel [get_weather, get_local_time, get_flight, get_booking, change_seat]
    prompt: What is the weather like in Lisbon, Oslo and Nairobi today?
    calls:
      - { tool: get_weather, input: { city: { $contains: Lisbon } }, returns: "Sunny, 19 C." }
      - { tool: get_weather, input: { city: { $contains: Oslo } }, returns: "Snow, -4 C." }
      - { tool: get_weather, input: { city: { $contains: Nairobi } }, returns: "Showers, 23 C." }
  - name: two-flights
    tags: [fan-out]
    tools: *travel
    prompt: Are flights TP512 and SK903 on time?
    calls:
      - { tool: get_flight, input: { flight: TP512 }, returns: { status: on time, gate: B7, to: Porto } }
      - { tool: get_flight, input: { flight: SK903 }, returns: { status: delayed, gate: D2, to: Bergen } }
  - name: warmest-city
    tags: [fan-out]
    tools: *travel
    prompt: "Which is warmest right now: Cairo, Lima, Perth, Hanoi or Denver?"
    calls:
      - { tool: get_weather, input: { city: { $contains: Cairo } }, returns: "Clear, 21 C." }
      - { tool: get_weather, input: { city: { $contains: Lima } }, returns: "Cloudy, 25 C." }
      - { tool: get_weather, input: { city: { $contains: Perth } }, returns: "Clear, 33 C." }
      - { tool: get_weather, input: { city: { $contains: Hanoi } }, returns: "Drizzle, 17 C." }
      - { tool: get_weather, input: { city: { $contains: Denver } }, returns: "Windy, 2 C." }
  - name: four-products
    tags: [fan-out]
    tools: &shop [get_stock, get_price, get_order, track_parcel, cancel_order]
    prompt: How many units do we have of LMP-20, LMP-35, DSK-11 and CHR-08?
    calls:
      - { tool: get_stock, input: { sku: LMP-20 }, returns: { units: 14 } }
      - { tool: get_stock, input: { sku: LMP-35 }, returns: { units: 0 } }
      - { tool: get_stock, input: { sku: DSK-11 }, returns: { units: 3 } }
      - { tool: get_stock, input: { sku: CHR-08 }, returns: { units: 41 } }
  - name: cheaper-of-two
    tags: [fan-out]
    tools: *shop
    prompt: Which costs less, MUG-02 or MUG-09?
    calls:
      - { tool: get_price, input: { sku: MUG-02 }, returns: { usd: 7.5 } }
      - { tool: get_price, input: { sku: MUG-09 }, returns: { usd: 6.25 } }
  - name: three-orders
    tags: [fan-out]
    tools: *shop
    prompt: "Give me the status of these orders:\n- ORD-7301\n- ORD-7302\n- ORD-7355"
    calls:
      - { tool: get_order, input: { order: ORD-7301 }, returns: { status: packed, sku: LMP-20, tracking: null } }
      - { tool: get_order, input: { order: ORD-7302 }, returns: { status: delivered, sku: CHR-08, tracking: QX40817 } }
      - { tool: get_order, input: { order: ORD-7355 }, returns: { status: new, sku: MUG-02, tracking: null } }
  - name: three-files
    tags: [fan-out]
    tools: &code [read_file, list_files, get_ticket, get_user, close_ticket]
    prompt: Read src/cart.py, src/tax.py and src/checkout.py, and tell me which defines total().
    calls:
      - { tool: read_file, input: { path: src/cart.py }, returns: "def add(item): ..." }
      - { tool: read_file, input: { path: src/tax.py }, returns: "RATE = 0.2" }
      - { tool: read_file, input: { path: src/checkout.py }, returns: "def total(cart): ..." }
  - name: range-of-tickets
    tags: [fan-out]
    tools: *code
    prompt: Are tickets 41 to 44 still open?
    calls:
      - { tool: get_ticket, input: { ticket: 41 }, returns: { title: Slow search, state: open, owner: u_83k } }
      - { tool: get_ticket, input: { ticket: 42 }, returns: { title: Typo in footer, state: closed, owner: u_19c } }
      - { tool: get_ticket, input: { ticket: 43 }, returns: { title: Login loop, state: open, owner: u_83k } }
      - { tool: get_ticket, input: { ticket: 44 }, returns: { title: Old logo, state: closed, owner: u_50p } }
  - name: six-services
    tags: [fan-out]
    tools: &ops [get_health, get_disk_usage, restart_service]
    prompt: Check the health of auth, billing, search, mailer, images and gateway.
    calls:
      - { tool: get_health, input: { service: auth }, returns: { healthy: true, host: n3x7 } }
      - { tool: get_health, input: { service: billing }, returns: { healthy: true, host: n4x6 } }
      - { tool: get_health, input: { service: search }, returns: { healthy: true, host: n5x5 } }
      - { tool: get_health, input: { service: mailer }, returns: { healthy: false, host: n6x4 } }
      - { tool: get_health, input: { service: images }, returns: { healthy: true, host: n7x3 } }
      - { tool: get_health, input: { service: gateway }, returns: { healthy: true, host: n8x2 } }
  - name: two-disks
    tags: [fan-out]
    tools: *ops
    prompt: First look at the disk of db-east, and then at that of db-west. Which is fuller?
    calls:
      - { tool: get_disk_usage, input: { host: db-east }, returns: "71% is in use." }
      - { tool: get_disk_usage, input: { host: db-west }, returns: "88% is in use." }
  - name: three-shares
    tags: [fan-out]
    tools: &money [get_quote, get_rate, get_balance, get_invoice, pay_invoice]
    prompt: What are AAPL, MSFT and NVDA trading at?
    calls:
      - { tool: get_quote, input: { ticker: AAPL }, returns: { usd: 241.1 } }
      - { tool: get_quote, input: { ticker: MSFT }, returns: { usd: 455.7 } }
      - { tool: get_quote, input: { ticker: NVDA }, returns: { usd: 162.4 } }
  - name: named-currencies
    tags: [fan-out]
    tools: *money
    prompt: What are the euro, the Japanese yen and the Swiss franc worth in dollars?
    calls:
      - { tool: get_rate, input: { currency: EUR }, returns: { usd: 1.09 } }
      - { tool: get_rate, input: { currency: JPY }, returns: { usd: 0.0067 } }
      - { tool: get_rate, input: { currency: CHF }, returns: { usd: 1.16 } }
  - name: sum-of-accounts
    tags: [fan-out]
    tools: *money
    prompt: How much is there in ACC-104 and ACC-230 together?
    calls:
      - { tool: get_balance, input: { account: ACC-104 }, returns: { usd: 1250 } }
      - { tool: get_balance, input: { account: ACC-230 }, returns: { usd: 310 } }
  - name: three-branches
    tags: [fan-out]
    tools: &library [find_book, get_copy, get_hours, reserve_copy]
    prompt: When are the Harbour, Northgate and Riverside branches open?
    calls:
      - { tool: get_hours, input: { branch: { $contains: Harbour } }, returns: "9 to 17." }
      - { tool: get_hours, input: { branch: { $contains: Northgate } }, returns: "10 to 20." }
      - { tool: get_hours, input: { branch: { $contains: Riverside } }, returns: "12 to 18." }
  - name: copies-in-spanish
    tags: [fan-out]
    tools: *library
    prompt: ¿Están en la estantería los ejemplares C-1180 y C-2291?
    calls:
      - { tool: get_copy, input: { copy: C-1180 }, returns: { on_shelf: true } }
      - { tool: get_copy, input: { copy: C-2291 }, returns: { on_shelf: false } }
  - name: weather-and-time
    tags: [mixed]
    tools: *travel
    prompt: Tell me the weather and the local time in Tokyo.
    calls:
      - { tool: get_weather, input: { city: { $contains: Tokyo } }, returns: "Clear, 8 C." }
      - { tool: get_local_time, input: { city: { $contains: Tokyo } }, returns: "21:40" }
  - name: before-a-trip
    tags: [mixed]
    tools: *travel
    prompt: I fly on LH440 to Houston. Is the flight on time, what is the weather there, and what time is it there?
    calls:
      - { tool: get_flight, input: { flight: LH440 }, returns: { status: on time, gate: Z15, to: Houston } }
      - { tool: get_weather, input: { city: { $contains: Houston } }, returns: "Humid, 22 C." }
      - { tool: get_local_time, input: { city: { $contains: Houston } }, returns: "06:40" }
  - name: two-by-two
    tags: [mixed]
    tools: *travel
    prompt: I need the weather and the local time for both Dublin and Seoul.
    calls:
      - { tool: get_weather, input: { city: { $contains: Dublin } }, returns: "Rain, 7 C." }
      - { tool: get_local_time, input: { city: { $contains: Dublin } }, returns: "12:40" }
      - { tool: get_weather, input: { city: { $contains: Seoul } }, returns: "Clear, -3 C." }
      - { tool: get_local_time, input: { city: { $contains: Seoul } }, returns: "21:40" }
  - name: stock-and-price
    tags: [mixed]
    tools: *shop
    prompt: Is DSK-11 in stock, and what does it cost?
    calls:
      - { tool: get_stock, input: { sku: DSK-11 }, returns: { units: 3 } }
      - { tool: get_price, input: { sku: DSK-11 }, returns: { usd: 240 } }
  - name: three-questions
    tags: [mixed]
    tools: *shop
    prompt: "Three things: the status of ORD-6120, the price of LMP-35, and where parcel QX55102 is."
    calls:
      - { tool: get_order, input: { order: ORD-6120 }, returns: { status: packed, sku: RUG-14, tracking: null } }
      - { tool: get_price, input: { sku: LMP-35 }, returns: { usd: 32 } }
      - { tool: track_parcel, input: { tracking: QX55102 }, returns: "At the depot in Leeds." }
  - name: value-of-stock
    tags: [mixed]
    tools: *shop
    prompt: What is our stock of RUG-14 and CHR-08 worth at their current prices?
    calls:
      - { tool: get_stock, input: { sku: RUG-14 }, returns: { units: 6 } }
      - { tool: get_price, input: { sku: RUG-14 }, returns: { usd: 80 } }
      - { tool: get_stock, input: { sku: CHR-08 }, returns: { units: 41 } }
      - { tool: get_price, input: { sku: CHR-08 }, returns: { usd: 55 } }
  - name: file-and-ticket
    tags: [mixed]
    tools: *code
    prompt: Show me ticket 77 and the file CHANGELOG.md.
    calls:
      - { tool: get_ticket, input: { ticket: 77 }, returns: { title: Crash on export, state: open, owner: u_19c } }
      - { tool: read_file, input: { path: CHANGELOG.md }, returns: "2.1: Adds export to CSV." }
  - name: folders-and-file
    tags: [mixed]
    tools: *code
    prompt: List the folders docs and tests, and read README.md.
    calls:
      - { tool: list_files, input: { folder: { $any_of: [docs, docs/] } }, returns: [install.md, usage.md] }
      - { tool: list_files, input: { folder: { $any_of: [tests, tests/] } }, returns: [test_cart.py] }
      - { tool: read_file, input: { path: README.md }, returns: "A small shop." }
  - name: service-and-disk
    tags: [mixed]
    tools: *ops
    prompt: Is the search service healthy? Also, how full is the disk of backup-2?
    calls:
      - { tool: get_health, input: { service: search }, returns: { healthy: true, host: n5x5 } }
      - { tool: get_disk_usage, input: { host: backup-2 }, returns: "93% is in use." }
  - name: share-in-euros
    tags: [mixed]
    tools: *money
    prompt: What does one TSLA share cost in euros?
    calls:
      - { tool: get_quote, input: { ticker: TSLA }, returns: { usd: 327 } }
      - { tool: get_rate, input: { currency: EUR }, returns: { usd: 1.09 } }
  - name: balance-and-invoice
    tags: [mixed]
    tools: *money
    prompt: Show me the balance of ACC-771 and the amount of invoice INV-3090.
    calls:
      - { tool: get_balance, input: { account: ACC-771 }, returns: { usd: 4020 } }
      - { tool: get_invoice, input: { invoice: INV-3090 }, returns: { usd: 615, account: ACC-771 } }
  - name: copy-and-hours
    tags: [mixed]
    tools: *library
    prompt: Is copy C-4410 on its shelf, and when is the Harbour branch open?
    calls:
      - { tool: get_copy, input: { copy: C-4410 }, returns: { on_shelf: true } }
      - { tool: get_hours, input: { branch: { $contains: Harbour } }, returns: "9 to 17." }
  - name: gate-of-booking
    tags: [chain]
    tools: *travel
    prompt: Which gate does the flight of my booking K7PQ2M leave from?
    calls:
      - { tool: get_booking, input: { booking: K7PQ2M }, returns: { flight: AF1681, seat: 14C } }
      - {
          tool: get_flight,
          input: { flight: AF1681 },
          after: [get_booking],
          returns: { status: on time, gate: F31, to: Paris },
        }
  - name: weather-at-destination
    tags: [chain]
    tools: *travel
    prompt: What is the weather like where flight QR8802 is going?
    calls:
      - { tool: get_flight, input: { flight: QR8802 }, returns: { status: boarding, gate: C4, to: Tbilisi } }
      - { tool: get_weather, input: { city: { $contains: Tbilisi } }, after: [get_flight], returns: "Fog, 4 C." }
  - name: three-steps
    tags: [chain]
    tools: *travel
    prompt: What time is it now at the destination of booking W3ZD8R?
    calls:
      - { tool: get_booking, input: { booking: W3ZD8R }, returns: { flight: NZ289, seat: 31A } }
      - {
          tool: get_flight,
          input: { flight: NZ289 },
          after: [get_booking],
          returns: { status: on time, gate: 9, to: Shanghai },
        }
      - { tool: get_local_time, input: { city: { $contains: Shanghai } }, after: [get_flight], returns: "20:40" }
  - name: where-is-my-parcel
    tags: [chain]
    tools: *shop
    prompt: Where is the parcel of order ORD-5518?
    calls:
      - { tool: get_order, input: { order: ORD-5518 }, returns: { status: shipped, sku: MUG-09, tracking: QX77340 } }
      - { tool: track_parcel, input: { tracking: QX77340 }, after: [get_order], returns: "Out for delivery in York." }
  - name: more-of-the-same
    tags: [chain]
    tools: *shop
    prompt: I want more of what I bought in order ORD-4977. Is it in stock?
    calls:
      - { tool: get_order, input: { order: ORD-4977 }, returns: { status: delivered, sku: VAS-63, tracking: QX10458 } }
      - { tool: get_stock, input: { sku: VAS-63 }, after: [get_order], returns: { units: 9 } }
  - name: team-of-owner
    tags: [chain]
    tools: *code
    prompt: Which team is the owner of ticket 108 in?
    calls:
      - { tool: get_ticket, input: { ticket: 108 }, returns: { title: Broken link, state: open, owner: u_62w } }
      - { tool: get_user, input: { user: u_62w }, after: [get_ticket], returns: { name: Example User, team: Web } }
  - name: only-migration
    tags: [chain]
    tools: *code
    prompt: The folder migrations has one file. What does it say?
    calls:
      - {
          tool: list_files,
          input: { folder: { $any_of: [migrations, migrations/] } },
          returns: [migrations/0007_add_coupons.sql],
        }
      - {
          tool: read_file,
          input: { path: migrations/0007_add_coupons.sql },
          after: [list_files],
          returns: "CREATE TABLE coupons (code text);",
        }
  - name: disk-of-service
    tags: [chain]
    tools: *ops
    prompt: How full is the disk of the host that the billing service runs on?
    calls:
      - { tool: get_health, input: { service: billing }, returns: { healthy: true, host: n4x6 } }
      - { tool: get_disk_usage, input: { host: n4x6 }, after: [get_health], returns: "64% is in use." }
  - name: account-of-invoice
    tags: [chain]
    tools: *money
    prompt: What is the balance of the account that invoice INV-2214 is billed to?
    calls:
      - { tool: get_invoice, input: { invoice: INV-2214 }, returns: { usd: 90, account: ACC-958 } }
      - { tool: get_balance, input: { account: ACC-958 }, after: [get_invoice], returns: { usd: 77 } }
  - name: book-on-shelf
    tags: [chain]
    tools: *library
    prompt: Is Middlemarch on its shelf?
    calls:
      - { tool: find_book, input: { title: { $contains: Middlemarch } }, returns: { copy: C-7736 } }
      - { tool: get_copy, input: { copy: C-7736 }, after: [find_book], returns: { on_shelf: false } }
  - name: two-bookings
    tags: [chain, fan-out]
    tools: *travel
    prompt: Are the flights of bookings B4TT1N and H9LC5X on time?
    calls:
      - { tool: get_booking, input: { booking: B4TT1N }, returns: { flight: IB3170, seat: 8F } }
      - { tool: get_booking, input: { booking: H9LC5X }, returns: { flight: KL1009, seat: 22B } }
      - {
          tool: get_flight,
          input: { flight: IB3170 },
          after: [get_booking],
          returns: { status: delayed, gate: H2, to: London },
        }
      - {
          tool: get_flight,
          input: { flight: KL1009 },
          after: ["get_booking#2"],
          returns: { status: on time, gate: D6, to: London },
        }
  - name: two-parcels
    tags: [chain, fan-out]
    tools: *shop
    prompt: Where are the parcels of ORD-8801 and ORD-8846?
    calls:
      - { tool: get_order, input: { order: ORD-8801 }, returns: { status: shipped, sku: RUG-14, tracking: QX29061 } }
      - { tool: get_order, input: { order: ORD-8846 }, returns: { status: shipped, sku: DSK-11, tracking: QX83377 } }
      - { tool: track_parcel, input: { tracking: QX29061 }, after: [get_order], returns: "In Hull." }
      - { tool: track_parcel, input: { tracking: QX83377 }, after: ["get_order#2"], returns: "In Derby." }
  - name: read-all-notes
    tags: [chain, fan-out]
    tools: *code
    prompt: Read every file in the folder notes.
    calls:
      - {
          tool: list_files,
          input: { folder: { $any_of: [notes, notes/] } },
          returns: [notes/kickoff.txt, notes/risks.txt, notes/budget.txt],
        }
      - { tool: read_file, input: { path: notes/kickoff.txt }, after: [list_files], returns: "We start in May." }
      - { tool: read_file, input: { path: notes/risks.txt }, after: [list_files], returns: "The supplier may be late." }
      - { tool: read_file, input: { path: notes/budget.txt }, after: [list_files], returns: "We have 40 days." }
  - name: two-books
    tags: [chain, fan-out]
    tools: *library
    prompt: Are Dracula and Persuasion on their shelves?
    calls:
      - { tool: find_book, input: { title: { $contains: Dracula } }, returns: { copy: C-3052 } }
      - { tool: find_book, input: { title: { $contains: Persuasion } }, returns: { copy: C-9147 } }
      - { tool: get_copy, input: { copy: C-3052 }, after: [find_book], returns: { on_shelf: true } }
      - { tool: get_copy, input: { copy: C-9147 }, after: ["find_book#2"], returns: { on_shelf: true } }
  - name: parcel-and-price
    tags: [chain, mixed]
    tools: *shop
    prompt: Where is the parcel of ORD-9034, and what does CHR-08 cost?
    calls:
      - { tool: get_order, input: { order: ORD-9034 }, returns: { status: shipped, sku: LMP-20, tracking: QX61925 } }
      - { tool: get_price, input: { sku: CHR-08 }, returns: { usd: 55 } }
      - { tool: track_parcel, input: { tracking: QX61925 }, after: [get_order], returns: "In Bath." }
  - name: account-and-rate
    tags: [chain, mixed]
    tools: *money
    prompt: What is the balance of the account that INV-4471 is billed to, in British pounds?
    calls:
      - { tool: get_invoice, input: { invoice: INV-4471 }, returns: { usd: 300, account: ACC-612 } }
      - { tool: get_rate, input: { currency: GBP }, returns: { usd: 1.27 } }
      - { tool: get_balance, input: { account: ACC-612 }, after: [get_invoice], returns: { usd: 2540 } }
  - name: host-and-other-service
    tags: [chain, mixed]
    tools: *ops
    prompt: Check the disk of the host that auth runs on, and tell me whether gateway is healthy.
    calls:
      - { tool: get_health, input: { service: auth }, returns: { healthy: true, host: n3x7 } }
      - { tool: get_health, input: { service: gateway }, returns: { healthy: true, host: n8x2 } }
      - { tool: get_disk_usage, input: { host: n3x7 }, after: [get_health], returns: "45% is in use." }
  - name: seat-if-middle
    tags: [write]
    tools: *travel
    prompt: If booking R2VN6J has seat 19E, move it to 19F.
    calls:
      - { tool: get_booking, input: { booking: R2VN6J }, returns: { flight: EI154, seat: 19E } }
      - {
          tool: change_seat,
          input: { booking: R2VN6J, seat: 19F },
          after: [get_booking],
          returns: "The seat is now 19F.",
        }
  - name: cancel-if-not-shipped
    tags: [write]
    tools: *shop
    prompt: Cancel order ORD-2208, but only if it has not shipped.
    calls:
      - { tool: get_order, input: { order: ORD-2208 }, returns: { status: new, sku: DSK-11, tracking: null } }
      - { tool: cancel_order, input: { order: ORD-2208 }, after: [get_order], returns: "It is cancelled." }
  - name: too-late-to-cancel
    tags: [write]
    tools: *shop
    prompt: If ORD-2290 has not shipped yet, cancel it. Otherwise just tell me so.
    calls:
      - { tool: get_order, input: { order: ORD-2290 }, returns: { status: shipped, sku: MUG-02, tracking: QX90014 } }
  - name: cancel-the-unshipped
    tags: [write, fan-out]
    tools: *shop
    prompt: Of ORD-3101 and ORD-3102, cancel any that has not shipped.
    calls:
      - { tool: get_order, input: { order: ORD-3101 }, returns: { status: shipped, sku: RUG-14, tracking: QX34120 } }
      - { tool: get_order, input: { order: ORD-3102 }, returns: { status: new, sku: LMP-35, tracking: null } }
      - { tool: cancel_order, input: { order: ORD-3102 }, after: ["get_order#2"], returns: "It is cancelled." }
  - name: close-if-done
    tags: [write]
    tools: *code
    prompt: Read STATUS.md. If it says that the export is finished, close ticket 77.
    calls:
      - { tool: read_file, input: { path: STATUS.md }, returns: "The export is finished." }
      - { tool: close_ticket, input: { ticket: 77 }, after: [read_file], returns: "It is closed." }
  - name: restart-the-unhealthy
    tags: [write, fan-out]
    tools: *ops
    prompt: Check auth, mailer and search, and restart any that is not healthy. Do not check again afterwards.
    calls:
      - { tool: get_health, input: { service: auth }, returns: { healthy: true, host: n3x7 } }
      - { tool: get_health, input: { service: mailer }, returns: { healthy: false, host: n6x4 } }
      - { tool: get_health, input: { service: search }, returns: { healthy: true, host: n5x5 } }
      - { tool: restart_service, input: { service: mailer }, after: ["get_health#2"], returns: "It has restarted." }
  - name: pay-if-covered
    tags: [write, mixed]
    tools: *money
    prompt: Pay invoice INV-5002 if the balance of ACC-104 covers it.
    calls:
      - { tool: get_invoice, input: { invoice: INV-5002 }, returns: { usd: 480, account: ACC-104 } }
      - { tool: get_balance, input: { account: ACC-104 }, returns: { usd: 1250 } }
      - { tool: pay_invoice, input: { invoice: INV-5002 }, after: [get_invoice, get_balance], returns: "It is paid." }
  - name: not-covered
    tags: [write, mixed]
    tools: *money
    prompt: Pay invoice INV-5077 only if ACC-230 holds enough for it.
    calls:
      - { tool: get_invoice, input: { invoice: INV-5077 }, returns: { usd: 900, account: ACC-230 } }
      - { tool: get_balance, input: { account: ACC-230 }, returns: { usd: 310 } }
  - name: reserve-by-title
    tags: [write, chain]
    tools: *library
    prompt: Reserve Frankenstein for me. There is no need to check the shelf.
    calls:
      - { tool: find_book, input: { title: { $contains: Frankenstein } }, returns: { copy: C-6608 } }
      - { tool: reserve_copy, input: { copy: C-6608 }, after: [find_book], returns: "It is reserved." }
  - name: reserve-the-free-one
    tags: [write, fan-out]
    tools: *library
    prompt: Reserve whichever of the copies C-1502 and C-1503 is on its shelf.
    calls:
      - { tool: get_copy, input: { copy: C-1502 }, returns: { on_shelf: false } }
      - { tool: get_copy, input: { copy: C-1503 }, returns: { on_shelf: true } }
      - { tool: reserve_copy, input: { copy: C-1503 }, after: ["get_copy#2"], returns: "It is reserved." }
  - name: one-flight
    tags: [single]
    tools: *travel
    prompt: I have been to Rome and to Vienna, but today I only need the gate of flight OS501.
    calls:
      - { tool: get_flight, input: { flight: OS501 }, returns: { status: on time, gate: G3, to: Rome } }
  - name: asked-twice
    tags: [single]
    tools: *shop
    prompt: "What does VAS-63 cost? I ask again: what is the price of VAS-63?"
    calls:
      - { tool: get_price, input: { sku: VAS-63 }, returns: { usd: 18 } }
  - name: one-rate
    tags: [single]
    tools: *money
    prompt: I do not care about the euro. What is the Canadian dollar worth?
    calls:
      - { tool: get_rate, input: { currency: CAD }, returns: { usd: 0.73 } }
  - name: capital
    tags: [no-tool]
    tools: *travel
    prompt: What is the capital of Portugal?
    calls: []
  - name: thanks
    tags: [no-tool]
    tools: *shop
    prompt: Thanks, that is all for today.
    calls: []
  - name: explain
    tags: [no-tool]
    tools: *code
    prompt: In one sentence, what is a unit test?
    calls: []
  - name: no-service-named
    tags: [no-tool]
    tools: *ops
    prompt: Before I ask you to restart anything, tell me what a restart does to open connections.
    calls: []
  - name: arithmetic
    tags: [no-tool]
    tools: *money
    prompt: If I have 120 dollars and spend 45, how much is left?
    calls: []
  - name: author
    tags: [no-tool]
    tools: *library
    prompt: Who wrote Pride and Prejudice?
    calls: []
