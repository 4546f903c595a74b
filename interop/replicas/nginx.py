"""nginx, with the configuration that users are given."""

import os
from dataclasses import dataclass
from pathlib import Path

from replicas.cluster import Cluster, Replica
from support.programs import INTEROP
from testkit.nginx import temp_path_directives, user_directive
from testkit.processes import path_from_env, run_server
from testkit.timeouts import wait_until

CONFIGURATION = INTEROP.parent / "deploy/nginx.conf"


@dataclass(frozen=True)
class LoadBalancer:
    url: str
    replicas: list[Replica]
    log: Path

    def replica_serving(self, n_earlier: int) -> Replica:
        """The replica that gets the request after the first `n_earlier`, which came one at a time."""
        wait_until(lambda: len(self._log_lines()) >= n_earlier, "nginx to log the earlier requests", 60)
        addresses = [replica.address for replica in self.replicas]
        assert [line.split()[-1] for line in self._log_lines()] == [
            addresses[n % 3] for n in range(n_earlier)
        ]
        return self.replicas[n_earlier % 3]

    def _log_lines(self) -> list[str]:
        return self.log.read_text().splitlines()


def start_load_balancer(cluster: Cluster, replicas: list[Replica]) -> LoadBalancer:
    home = cluster.folder / "nginx"
    home.mkdir()
    log = home / "access.log"
    file = home / "nginx.conf"
    changes = {f"10.0.0.{n}:8080": replica.address for n, replica in zip([1, 2, 3], replicas, strict=True)}
    changes["/var/log/nginx/access.log"] = str(log)
    changes["\nhttp {"] = "\nhttp {" + temp_path_directives(home)

    def command(port: int) -> list[str]:
        text = CONFIGURATION.read_text()
        for old, new in (changes | {"127.0.0.1:8000": f"127.0.0.1:{port}"}).items():
            assert text.count(old) == 1, old
            text = text.replace(old, new)
        file.write_text(text)
        # One process, so that it takes the replicas strictly in turn, and leaves no worker when it is killed.
        settings = f"daemon off; master_process off; pid {home / 'pid'}; error_log stderr;"
        settings += user_directive()
        return [path_from_env("NGINX"), "-e", "stderr", "-c", str(file), "-g", settings]

    env = {"HOME": str(home), "PATH": os.defpath}
    return LoadBalancer(cluster.stack.enter_context(run_server(command, env)).url, replicas, log)
