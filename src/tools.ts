export * from "./schedule/execute.js";
export { observeTools } from "./schedule/observe-tools.js";
export { type ScheduleOptions, scheduleTools } from "./schedule/schedule-tools.js";
export { timeoutSignal } from "./schedule/scheduler.js";
