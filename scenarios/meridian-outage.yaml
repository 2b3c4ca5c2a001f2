description: One lookup fails and one times out; the good result survives
model: claude-sonnet-5
system: You assist the site managers of Meridian Engineering. Answer briefly, from what the tools tell you.
prompt: >-
  Can the crew pour concrete at Riverside tomorrow? Check the status of job MEG-2026-0142, the weather at the
  Riverside site, and permit P-88213.
tools:
  - name: get_project_status
    description: The phase, progress and open blockers of a job.
    input_schema: { type: object, properties: { job_number: { type: string } }, required: [job_number] }
    latency: 3.0s
    returns: { phase: foundations, progress: 0.62, blockers: [] }
  - name: get_site_weather
    description: Tomorrow's forecast for a site, by its name.
    input_schema: { type: object, properties: { site: { type: string } }, required: [site] }
    latency: 2.6s
    fails: always
    error: The weather service is unavailable (503).
  - name: get_permit_state
    description: Whether a permit is in force, and until when.
    input_schema: { type: object, properties: { permit_id: { type: string } }, required: [permit_id] }
    latency: 30s
    timeout: 4s
calls:
  - { id: status, tool: get_project_status, input: { job_number: MEG-2026-0142 } }
  - { id: weather, tool: get_site_weather, input: { site: Riverside } }
  - { id: permit, tool: get_permit_state, input: { permit_id: P-88213 } }
mock: { first_token: 2s, per_call: 400ms, answer: 2.6s }
