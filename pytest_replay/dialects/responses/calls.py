"""The items in which a model asks the application to run a tool. Replies and histories both hold them."""

from pytest_replay.cassette.events import ToolCall
from pytest_replay.dialects.replies import call_of
from pytest_replay.formats.values import Json


def read_call(item: dict[str, Json]) -> ToolCall | None:
    """The call in `item`, if it is one. A built-in tool is named after its type."""
    match item.get("type"):
        case "function_call":
            name, arguments = item["name"], item.get("arguments")
        case "custom_tool_call":
            name, arguments = item["name"], item.get("input")
        case "apply_patch_call":
            name, arguments = "apply_patch", item["operation"]
        case "computer_call":
            name, arguments = "computer", item.get("action") or {"actions": item.get("actions")}
        case "shell_call" | "local_shell_call" if runs_locally(item):
            name, arguments = item["type"].removesuffix("_call"), item["action"]
        case _:
            return None
    return call_of(name, arguments, item.get("call_id"))


def runs_locally(shell: dict[str, Json]) -> bool:
    """Whether a shell, or a call to one, is the application's and not in the provider's container."""
    return (shell.get("environment") or {}).get("type") in (None, "local")
