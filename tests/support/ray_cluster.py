"""Runs a suite on two local Ray nodes and loses one: python ray_cluster.py SUITE JSON

It must be alone in a network namespace, since Ray's head asks cloud metadata addresses where it is.
"""

import fcntl
import socket
import struct
import subprocess
import sys
import time

import psutil
from ray.cluster_utils import Cluster

SET_FLAGS, UP = 0x8914, 1


def measuring(raylet):
    try:
        return any("worker.zip" in "".join(e.cmdline()) for e in raylet.children(recursive=True))
    except psutil.Error:
        return False


def main(suite, output):
    assert all(name == "lo" or not each.isup for name, each in psutil.net_if_stats().items())
    fcntl.ioctl(socket.socket(), SET_FLAGS, struct.pack("16sH22x", b"lo", UP))
    small = {"num_cpus": 1, "object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster(initialize_head=True, head_node_args={**small, "include_dashboard": False})
    try:
        node = cluster.add_node(**small)
        cluster.wait_for_nodes()
        command = [sys.executable, "-m", "fwbench", "suite", suite, "--json", output]
        driver = subprocess.Popen([*command, "--ray", cluster.address])
        raylet = psutil.Process(node.all_processes["raylet"][0].process.pid)
        while not measuring(raylet):
            assert driver.poll() is None, "the second node was given no case"
            time.sleep(0.02)
        cluster.remove_node(node, allow_graceful=False)
        print("lost a node while it was measuring")
        return driver.wait(200)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
