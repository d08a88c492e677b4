"""Runs a Ray instance that contacts nothing but 127.0.0.1. Prints its address, and stops when its input ends."""

import os
import socket
import sys
import time
from functools import partial

PATIENCE_SECONDS = 600
# For every process of the instance, and for its clients.
ENVIRONMENT = {
    # On any system, this makes the node's address the loopback, instead of the one with a route to a public resolver.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "disabled",
    # Ray must not take a busy machine for a broken one, nor kill workers for the memory that other programs use.
    "RAY_memory_monitor_refresh_ms": "0",
    "RAY_gcs_server_port_wait_time_s": str(PATIENCE_SECONDS),
    "RAY_gcs_server_request_timeout_seconds": str(PATIENCE_SECONDS),
    "RAY_gcs_rpc_server_connect_timeout_s": str(PATIENCE_SECONDS),
    "RAY_py_gcs_connect_timeout_s": str(PATIENCE_SECONDS),
    "RAY_raylet_start_wait_time_s": str(PATIENCE_SECONDS),
    "RAY_worker_register_timeout_seconds": str(PATIENCE_SECONDS),
    "RAY_agent_register_timeout_ms": str(PATIENCE_SECONDS * 1000),
    "RAY_health_check_timeout_ms": str(PATIENCE_SECONDS * 1000),
}


def without_waiting_for_agents(start_raylet):
    """The raylet dies unless its agents report their ports in 15 seconds, so it is told them beforehand."""
    from ray import _raylet

    # This keeps the port from other programs, and still lets the agent listen on it.
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
    holder.bind(("127.0.0.1", 0))

    def start(node, *arguments, **options):
        node._ray_params.runtime_env_agent_port = holder.getsockname()[1]
        for unused in ("METRICS_AGENT", "METRICS_EXPORT", "DASHBOARD_AGENT_LISTEN"):
            _raylet.persist_port(node.get_session_dir_path(), node.node_id, getattr(_raylet, f"{unused}_PORT_NAME"), -1)
        return start_raylet(node, *arguments, **options)

    return start


def patiently(get_node, *arguments):
    """Ray itself gives its node 30 seconds, and has no setting for that."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        try:
            return get_node(*arguments)
        except RuntimeError:
            if time.monotonic() > deadline:
                raise SystemExit("Ray's node never started") from None
            time.sleep(0.1)


def main(folder):
    os.environ.update(ENVIRONMENT)
    from unittest.mock import patch

    import ray
    from ray._private import services
    from ray._private.node import Node

    start_raylet = without_waiting_for_agents(Node.start_raylet)
    with (
        # Even with the dashboard and usage reporting off, this process would ask the clouds' metadata services.
        patch("ray._private.node.Node.start_api_server"),
        # A TPU's details would come from there too.
        patch("ray._private.accelerators.get_all_accelerator_resource_names", return_value=set()),
        patch.object(Node, "start_raylet", start_raylet),
        patch.object(services, "get_node", partial(patiently, services.get_node)),
    ):
        context = ray.init(
            address="local",
            num_cpus=2,
            num_gpus=0,
            include_dashboard=False,
            log_to_driver=False,
            object_store_memory=100 << 20,
            _node_ip_address="127.0.0.1",
            _temp_dir=folder,
            _system_config={"preload_python_modules": ["dying"]},
        )
    print(context.address_info["gcs_address"], flush=True)
    sys.stdin.read()
    ray.shutdown()


if __name__ == "__main__":
    main(sys.argv[1])
