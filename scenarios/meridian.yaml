# Meridian is a fictional engineering firm. The latencies are a calibration: they were chosen so that serial and
# parallel come to the 19.9 s and 10.8 s of a demo in Claude Academy's "Tool use with the Messages API". That demo
# does not give its latencies, so this does not reproduce it.
description: Three independent lookups for a site check, calibrated to a published demo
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
    returns: { summary: dry, low_c: 9, high_c: 17, wind_kph: 12 }
  - name: get_permit_state
    description: Whether a permit is in force, and until when.
    input_schema: { type: object, properties: { permit_id: { type: string } }, required: [permit_id] }
    latency: 2.5s
    returns: { state: approved, days_left: 140 }
calls:
  - { id: status, tool: get_project_status, input: { job_number: MEG-2026-0142 } }
  - { id: weather, tool: get_site_weather, input: { site: Riverside } }
  - { id: permit, tool: get_permit_state, input: { permit_id: P-88213 } }
mock: { first_token: 2s, per_call: 400ms, answer: 2.6s }
