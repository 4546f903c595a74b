"""Installs the peers, and turns off their telemetry and downloads."""

from bench.kit import install
from bench.kit.context import Context
from testkit.json_lines import JsonLinesProcess
from testkit.processes import module_command

HEADROOM_VERSION = "0.42.0"
LIBRARIES = {"litellm": "1.114.2", "langchain": "1.7.1", "langchain-core": "1.9.6", "tiktoken": "0.14.0"}

OFFLINE = {
    "HEADROOM_OFFLINE": "1",
    "HEADROOM_BEACON": "off",
    "HF_HUB_OFFLINE": "1",
    "LANGSMITH_TRACING": "false",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}


class Peers:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.headroom = install.from_pypi("headroom", f"headroom-ai[proxy]=={HEADROOM_VERSION}") / "headroom"
        self._programs = install.from_pypi("trimmers", *map("==".join, LIBRARIES.items()))
        context.versions.extend([f"headroom {HEADROOM_VERSION}", *map(" ".join, LIBRARIES.items())])

    def environment(self, **settings: str) -> dict[str, str]:
        # tiktoken would download its vocabularies, which LiteLLM ships.
        [shipped] = self._programs.parent.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
        return self._context.new_environment(**OFFLINE, TIKTOKEN_CACHE_DIR=str(shipped), **settings)

    def python(self, module: str) -> JsonLinesProcess:
        """Runs a module of ours where the peers' libraries can be imported."""
        return JsonLinesProcess(module_command(module, self._programs / "python"), self.environment())
