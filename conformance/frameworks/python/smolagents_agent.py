"""The `ToolCallingAgent` of smolagents, on Chat Completions.

It starts calls in threads, which reach a wrapper in any order. So the fix is a subclass, which sees the whole batch.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

from smolagents import ActionStep, AgentError, ChatMessage, OpenAIModel, ToolCallingAgent, tool

from task import FIXED, LIMIT, MODEL, PROMPT, SYNC_TOOLS, WRITES


class OrderedAgent(ToolCallingAgent):
    def process_tool_calls(self, chat_message: ChatMessage, memory_step: ActionStep) -> Iterator[Any]:
        self.failed_write, done = None, []
        # Neighbouring reads make one group, and each write is a group of its own.
        for _, group in groupby(chat_message.tool_calls, lambda call: call.function.name in WRITES and id(call)):
            yield from super().process_tool_calls(replace(chat_message, tool_calls=list(group)), memory_step)
            done += memory_step.tool_calls
            memory_step.observations += "\n"
        memory_step.tool_calls = done

    def execute_tool_call(self, tool_name: str, arguments: Any) -> Any:
        if self.failed_write:
            return f"Not executed: the earlier call to {self.failed_write} failed."
        try:
            return super().execute_tool_call(tool_name, arguments)
        except AgentError as error:
            if tool_name in WRITES:
                self.failed_write = tool_name
            return str(error)


tools = [tool(function) for function in SYNC_TOOLS]
model = OpenAIModel(MODEL)
agent = OrderedAgent(tools, model, max_tool_threads=LIMIT) if FIXED else ToolCallingAgent(tools, model)
agent.run(PROMPT)
