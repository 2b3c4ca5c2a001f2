description: Five ways to ask for batching; run it with --live, as the mock cannot tell them apart
prompt: >-
  Can the crew pour concrete at Riverside tomorrow? Check the status of job MEG-2026-0142, the weather at the
  Riverside site, permit P-88213, and that the job's supplier and crew are free.
tools:
  - name: get_project_status
    description: The phase of a job, and the ids of its supplier and crew.
    input_schema: { type: object, properties: { job_number: { type: string } }, required: [job_number] }
    latency: 3.0s
    returns: { phase: foundations, supplier_id: SUP-4471, crew_id: CREW-09 }
  - name: get_site_weather
    description: Tomorrow's forecast for a site, by its name.
    input_schema: { type: object, properties: { site: { type: string } }, required: [site] }
    latency: 2.6s
    returns: { summary: dry, low_c: 9, high_c: 17, wind_kph: 12 }
  - name: get_permit_state
    description: Whether a permit is in force, and until when.
    input_schema: { type: object, properties: { permit_id: { type: string } }, required: [permit_id] }
    latency: 2.5s
    returns: { state: approved, days_left: 140 }
  - name: get_supplier_slots
    description: Tomorrow's free delivery slots at a concrete supplier.
    input_schema: { type: object, properties: { supplier_id: { type: string } }, required: [supplier_id] }
    latency: 1.5s
    returns: { slots: ["07:30", "11:00"] }
  - name: get_crew_roster
    description: Who on a crew is working tomorrow.
    input_schema: { type: object, properties: { crew_id: { type: string } }, required: [crew_id] }
    latency: 1.2s
    returns: { working: 6, needed: 5 }
calls:
  - { id: status, tool: get_project_status, input: { job_number: MEG-2026-0142 } }
  - { id: weather, tool: get_site_weather, input: { site: Riverside } }
  - { id: permit, tool: get_permit_state, input: { permit_id: P-88213 } }
  # A second round, so that how the first results were sent can affect it.
  - { id: supplier, tool: get_supplier_slots, input: { supplier_id: SUP-4471 }, after: [status] }
  - { id: crew, tool: get_crew_roster, input: { crew_id: CREW-09 }, after: [status] }
variants:
  none: {}
  mild: { system_file: system/mild.md }
  strong: { system_file: system/strong.md }
  in-message:
    prompt: >-
      Can the crew pour concrete at Riverside tomorrow? Check the status of job MEG-2026-0142, the weather at the
      Riverside site, permit P-88213, and that the job's supplier and crew are free. Make the lookups at the same
      time wherever you can.
  split-results: { results: split }
