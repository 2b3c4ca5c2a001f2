export { type ScheduleOptions, scheduleTools } from "./schedule/schedule-tools.js";
export { timeoutSignal } from "./schedule/scheduler.js";
