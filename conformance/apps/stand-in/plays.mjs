// What a sensible model does in each app. A play is chosen by the tool that it is named after.
// It lists the responses of one user turn: batches of calls, and then an answer. Nothing fresh is known in advance.

const UUID = /[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}/;
const DATE = /\d{4}-\d\d-\d\d/;
const PATH = /(?<=\s)\/\S+/;
const EMAILS = /[\w.]+@\w+\.\w+/g;
const SLOT = /slot_[0-9a-f]{10}/;

function find(pattern, text) {
  const found = text.match(pattern);
  if (!found) throw new Error(`The stand-in found nothing like ${pattern} in: ${text}`);
  return pattern.global ? found : found[0];
}

function support({ prompt }) {
  const orderId = prompt.match(/ORD-\d+/)?.[0];
  if (!orderId) return [() => "Hello. How can I help?"];
  if (!/refund/i.test(prompt))
    return [() => ({ get_order: { orderId }, get_shipment: { orderId } }), () => `${orderId} was lost on its way.`];
  // One of the app's tests asks for a refund and names nobody.
  const email = prompt.match(EMAILS)?.[0] ?? "ann@example.com";
  return [
    () => ({
      get_order: { orderId },
      get_customer: { email },
      get_shipment: { orderId },
      research_policy: { question: "What is the refund policy for lost orders?" },
    }),
    () => ({ issue_refund: { orderId, amount: 40 }, send_email: { to: email } }),
    () => `${orderId} was lost, so I have refunded it and emailed you.`,
  ];
}

function expenses({ system, prompt, result }) {
  const report = (submitted, summary) => ({
    draft_id: find(UUID, result("save_draft")),
    total_usd: 330,
    submitted,
    summary,
  });
  if (/submit/i.test(prompt))
    return [
      () => ({
        submit_report: { draft_id: find(UUID, result("save_draft")) },
        notify_manager: { message: "The report for the Berlin trip is ready for your approval." },
      }),
      () => ({ answer: report(true, "The report is submitted, and your manager knows.") }),
    ];
  return [
    () => ({
      read_receipts: { path: find(PATH, prompt) },
      get_exchange_rate: { currency: "EUR", day: find(DATE, system) },
      remaining_budget: {},
      check_policy: { question: "What may be claimed for a trip to Berlin?" },
    }),
    () => ({ save_draft: { title: "Berlin trip", total_usd: 330 } }),
    () => ({ answer: report(false, "The draft comes to $330, which is within the policy.") }),
  ];
}

export const PLAYS = {
  // The support app in the shared cases
  get_order: support,
  search_kb: () => [
    () => ({ search_kb: { q: "refund" }, get_policy: { id: "R1" } }),
    () => "Lost orders are refunded within 30 days.",
  ],

  // airline.py
  transfer_to_booking_agent: () => [() => ({ transfer_to_booking_agent: {} })],
  get_booking: ({ system, prompt, result }) => {
    const confirmation = find(/(?<=booking is )\w+/, prompt);
    return [
      () => ({
        get_booking: { confirmation },
        flight_status: { flight: find(/FL\d+/, prompt) },
        search_flights: { origin: "SFO", destination: "JFK", day: find(DATE, system) },
        ask_policy_expert: { input: "What do we owe a passenger whose flight is cancelled?" },
      }),
      () => ({
        rebook_flight: { confirmation, offer_id: find(/off_\w+/, result("search_flights")) },
        issue_voucher: { case_id: find(UUID, system), amount: 25 },
      }),
      () => `You are on FL310 at 18:40, with a $25 meal voucher. Your case is ${find(UUID, system)}.`,
    ];
  },
  faq_lookup: () => [
    () => ({ faq_lookup: { question: "cancelled flight" }, get_compensation_rules: { reason: "cancellation" } }),
    () => "Rebook at no charge, and offer a $25 meal voucher.",
  ],

  // expenses.py
  read_receipts: expenses,
  search_handbook: () => [
    () => ({ search_handbook: { query: "travel expenses" }, per_diem: { city: "Berlin" } }),
    () => "Trains are covered, and hotels up to $260 a night.",
  ],

  // meetings.py
  lookup_people: ({ system, result }) => [
    () => ({
      lookup_people: { request: `Who is in the design team, and is anyone away on ${find(DATE, system)}?` },
      find_availability: { request: `Find an hour and a room for three on ${find(DATE, system)}.` },
    }),
    () => {
      const [slot, people] = [find(SLOT, result("find_availability")), find(EMAILS, result("lookup_people"))];
      return {
        schedule_event: { request: `Book a design review in ${slot}, in Juniper. Invite ${people.join(", ")}` },
      };
    },
    () => "The design review is at 15:00 in Juniper, and the team is invited.",
  ],
  get_team_members: ({ prompt, result }) => [
    () => ({ get_team_members: { team: "design" }, out_of_office: { team: "design", day: find(DATE, prompt) } }),
    () => `The team is ${find(EMAILS, result("get_team_members")).join(" and ")}, and nobody is away.`,
  ],
  get_available_time_slots: ({ prompt, result }) => [
    () => ({ get_available_time_slots: { day: find(DATE, prompt), minutes: 60 }, list_rooms: { seats: 3 } }),
    () => `Juniper is free at 15:00. The slot id is ${find(SLOT, result("get_available_time_slots"))}.`,
  ],
  create_calendar_event: ({ system, prompt }) => [
    () => ({
      create_calendar_event: { title: "Design review", slot_id: find(SLOT, prompt), room: "Juniper" },
      send_email: { to: find(EMAILS, prompt), subject: "Design review", request_id: find(UUID, system) },
    }),
    () => "The event is created and the invitations are sent.",
  ],

  // release.ts
  readChangelog: ({ system, prompt, result }) => [
    () => ({
      readChangelog: { path: find(PATH, prompt) },
      getLatestBuild: { branch: "main" },
      "agent-researchAgent": { prompt: "Does anything block a release of main?" },
    }),
    () => {
      const version = find(/\d+\.\d+\.\d+/, result("readChangelog"));
      return {
        publishRelease: { buildId: find(UUID, result("getLatestBuild")), version, date: find(DATE, system) },
        postAnnouncement: { channel: "#releases", text: `${version} is out.` },
      };
    },
    () => "The release is published and announced.",
  ],
  searchIssues: () => [
    () => ({ searchIssues: { label: "blocker" }, errorRate: { environment: "staging" } }),
    () => "There are no blockers, and staging is healthy.",
  ],
};

/** The answer to a request that offers no tools. */
export function sideAnswer({ schema, prompt }) {
  if (schema?.properties.abusive) return { abusive: false };
  if (schema?.properties.is_relevant) return { reasoning: "It is about a flight.", is_relevant: true };
  if (schema) throw new Error(`The stand-in has no answer for the schema ${JSON.stringify(schema)}`);
  return prompt.startsWith("Title for:") ? "A question about an order" : "This is an ordinary request.";
}
