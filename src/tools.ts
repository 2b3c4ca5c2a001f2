export { type ScheduleOptions, scheduleTools } from "./tools/scheduled/schedule-tools.js";
export { timeoutSignal } from "./tools/scheduled/scheduler.js";
