"""What the tests use to play the rest of the cluster."""

import collections
import http.server
import json
import os
import queue
import shutil
import ssl
import subprocess
import sys
import threading
import time
import urllib.parse
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
TIMEOUT = 120
EXIT_CODE = "sandbox.mindxdl.gitee.com/exit-code"
KUBECTL = shutil.which("kubectl", path=os.environ.get("KUBEBUILDER_ASSETS", ROOT / ".tools" / "kubernetes"))


def eventually(condition):
    deadline = time.monotonic() + TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "the condition was not met in time"
        time.sleep(0.05)


def kubectl(*arguments, manifest=None):
    text = json.dumps(manifest).encode() if manifest else b""
    return subprocess.run([KUBECTL, *arguments], input=text, stdout=subprocess.PIPE, check=True).stdout.decode()


def create(kind, name, api_version="v1", **fields):
    kubectl("create", "-f-", manifest={"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, **fields})


def create_template(name, annotations=None, **pod):
    spec = {"containers": [{"name": "ascend", "image": "example.com/train:1"}], **pod}
    create("PodTemplate", name, template={"metadata": {"annotations": annotations}, "spec": spec})


def container(job):
    return job.raw["spec"]["replicaSpecs"]["Master"]["template"]["spec"]["containers"][0]


class Mock(http.server.ThreadingHTTPServer):
    """The kubelet of every node, which serves logs, and a webhook that holds the creation of Secrets."""

    def __init__(self, certificate, key):
        super().__init__(("127.0.0.1", 0), Handler)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.logs = {}
        # What a pod prints while its log is followed. None ends the log.
        self.live = collections.defaultdict(queue.Queue)
        # Each held request puts an event here, and waits for it.
        self.held = queue.Queue()

    def handle_error(self, request, client_address):
        # The tests interrupt requests on purpose.
        if not isinstance(sys.exc_info()[1], OSError):
            super().handle_error(request, client_address)


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        url = urllib.parse.urlsplit(self.path)
        query = dict(urllib.parse.parse_qsl(url.query))
        pod = url.path.split("/")[3]
        log = self.server.logs.get(pod, b"")
        if log is None:
            self.send_error(500)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"".join(log.splitlines(True)[-int(query.get("tailLines", 0)) :]))
        if query.get("follow"):
            for more in iter(self.server.live[pod].get, None):
                self.wfile.write(more)

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        if not request["dryRun"]:
            release = threading.Event()
            self.server.held.put(release)
            release.wait(TIMEOUT)
        review["response"] = {"uid": request["uid"], "allowed": True, "warnings": ["seen by the webhook"]}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(review).encode())

    def log_message(self, *_):
        pass
