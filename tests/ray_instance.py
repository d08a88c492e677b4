"""Runs a Ray instance that contacts nothing but 127.0.0.1. Prints its address, and stops when its input ends."""

import os
import sys

# For every process of the instance, and for its clients.
ENVIRONMENT = {
    # On any system, this makes the node's address the loopback, instead of the one with a route to a public resolver.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_AUTH_MODE": "disabled",
}


def main(folder):
    os.environ.update(ENVIRONMENT)
    from unittest.mock import patch

    import ray

    with (
        # Even with the dashboard and usage reporting off, this process would ask the clouds' metadata services.
        patch("ray._private.node.Node.start_api_server"),
        # A TPU's details would come from there too.
        patch("ray._private.accelerators.get_all_accelerator_resource_names", return_value=set()),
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
