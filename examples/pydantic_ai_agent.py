"""A pydantic-ai agent whose refunds wait for a person.

LEEWAY_API_KEY=... python examples/pydantic_ai_agent.py PROVIDER:MODEL "Refund order 7, which came broken"
"""

import sys
from typing import Any

from pydantic_ai import Agent, RunContext
from pydantic_ai.models import Model
from pydantic_ai.toolsets import FunctionToolset, ToolsetTool, WrapperToolset

from leeway_client import AsyncLeeway, NotApproved


class Explained(WrapperToolset[None]):
    """A no goes back to the model with the person's comment. Any other failure of Leeway ends the run."""

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[None], tool: ToolsetTool[None]
    ) -> Any:
        try:
            return await super().call_tool(name, tool_args, ctx, tool)
        except NotApproved as refusal:
            return f"Not done. {refusal}"


def support_agent(model: Model | str, leeway: AsyncLeeway, balances: dict[int, int]) -> Agent[None, str]:
    def balance(order: int) -> int:
        """What has been paid for an order, in dollars."""
        return balances[order]

    @leeway.gate(summary="The support agent wants to refund an order.", expires_in="2h")
    async def refund_order(order: int, amount: int) -> str:
        """Give back some dollars of an order."""
        balances[order] -= amount
        return f"Refunded {amount}."

    return Agent(model, toolsets=[Explained(FunctionToolset([balance, refund_order]))])


if __name__ == "__main__":
    print(support_agent(sys.argv[1], AsyncLeeway(), {7: 120}).run_sync(sys.argv[2]).output)
