"""Converts the tools of tools/list, read from stdin, as each library does for its model.

Prints {LIBRARY: {TOOL: SCHEMA}}. A schema that a library cannot make strict is null.
"""

import copy
import json
import sys
from collections.abc import Callable
from typing import Any

from agents.mcp import MCPServerStdio, MCPUtil
from google.genai._mcp_utils import mcp_to_gemini_tool
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from mcp.types import Tool

Schema = dict[str, Any]


def google_genai(tool: Tool) -> Schema | None:
    declaration = mcp_to_gemini_tool(tool).function_declarations[0]
    return declaration.parameters.model_dump(mode="json", exclude_none=True)


def openai_agents(tool: Tool) -> Schema | None:
    never_started = MCPServerStdio({"command": "aimpipe"})
    converted = MCPUtil.to_function_tool(tool, never_started, convert_schemas_to_strict=True)
    return converted.params_json_schema if converted.strict_json_schema else None


def langchain(tool: Tool) -> Schema | None:
    adapted = StructuredTool(name=tool.name, description=tool.description, args_schema=tool.input_schema)
    return convert_to_openai_tool(adapted, strict=True)["function"]["parameters"]


LIBRARIES: dict[str, Callable[[Tool], Schema | None]] = {
    "google-genai": google_genai,
    "openai-agents": openai_agents,
    "langchain": langchain,
}


def main() -> None:
    listed: list[Schema] = json.load(sys.stdin)
    converted = {
        library: {tool["name"]: convert(Tool.model_validate(copy.deepcopy(tool))) for tool in listed}
        for library, convert in LIBRARIES.items()
    }
    json.dump(converted, sys.stdout)


if __name__ == "__main__":
    main()
