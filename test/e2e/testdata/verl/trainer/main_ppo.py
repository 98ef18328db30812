"""Stands in for verl's trainer. It asks Ray for NPUs as verl does, and writes what it finds to found.json."""

import json
import os
import socket
import sys

import ray
from ray.util.placement_group import placement_group
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

config = dict(argument.split("=", 1) for argument in sys.argv[1:])
ray.init()
# The driver does not wait, so a node that joins late is missing here.
nodes = [node for node in ray.nodes() if node["Alive"]]
head = ray.util.get_node_ip_address()


def is_open(host, port):
    with socket.socket() as connection:
        return connection.connect_ex((host, port)) == 0


@ray.remote(num_cpus=0)
def look_around():
    own = ray.util.get_node_ip_address()
    return {
        "isHead": own == head,
        "chips": os.environ["ASCEND_RT_VISIBLE_DEVICES"],
        "ranks": [name for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE") if name in os.environ],
        "head": is_open(head, int(driver_address.split(":")[1])),
        "dashboard": is_open(head, 8265),
        "client": is_open(head, 10001),
        "agent": is_open(own, agent_port()),
    }


def agent_port():
    with open("/tmp/ray/session_latest/ports_by_node.json") as file:
        (ports,) = json.load(file).values()
    return ports["dashboard_agent_listen_port"]


driver_address = os.environ["RAY_ADDRESS"]
npus = {"NPU": int(config["trainer.n_gpus_per_node"])}
count = int(config["trainer.nnodes"])
group = placement_group([npus] * count, strategy="STRICT_SPREAD")
tasks = [
    look_around.options(resources=npus, scheduling_strategy=PlacementGroupSchedulingStrategy(group, i)).remote()
    for i in range(count)
]
found = {"npus": [int(node["Resources"].get("NPU", 0)) for node in nodes], "tasks": ray.get(tasks)}

directory = config["trainer.default_local_dir"]
os.makedirs(directory, exist_ok=True)
with open(os.path.join(directory, "found.json"), "w") as file:
    json.dump(found, file)
