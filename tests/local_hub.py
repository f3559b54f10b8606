"""A Hugging Face hub on loopback, with the one repository org/tiny."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

COMMIT = "1" * 40
LISTING = "/api/models/org/tiny/revision/"
HANG_UP = 0  # In place of a status, it closes the connection without an answer.


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def reply(self, status, body=b"", sent=None, **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:sent])

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub, path = self.server, urlsplit(self.path).path
        hub.requests.append((self.command, self.path, self.headers))
        if trouble := hub.trouble(self.command, path):
            status, headers = trouble
            return None if status == HANG_UP else self.reply(status, **headers)
        if hub.token and self.headers["Authorization"] != f"Bearer {hub.token}":
            return self.reply(401, X_Error_Code="GatedRepo")
        commits = {COMMIT: hub.files, **hub.other_commits}
        if path.startswith(LISTING) and "/" not in path.removeprefix(LISTING):
            revision = unquote(path.removeprefix(LISTING))
            commit = hub.refs.get(revision, revision)
            if commit not in commits:
                return self.reply(404, X_Error_Code="RevisionNotFound")
            siblings = [{"rfilename": name} for name in commits[commit]]
            return self.reply(
                200, json.dumps({"id": "org/tiny", "sha": commit, "siblings": siblings}).encode()
            )
        revision, _, name = path.removeprefix("/org/tiny/resolve/").partition("/")
        commit = hub.refs.get(unquote(revision), revision)
        if unquote(name) not in commits.get(commit, {}):
            return self.reply(404)
        self.send_file(path, commits[commit][unquote(name)], X_Repo_Commit=commit)

    def send_file(self, path, data, **headers):
        hub = self.server
        if path.endswith(".json"):
            git_name = hashlib.sha1(b"blob %d%c" % (len(data), 0) + data).hexdigest()
            return self.reply(200, data, ETag=f'"{git_name}"', **headers)
        headers |= {"X_Linked_Etag": f'"{hashlib.sha256(data).hexdigest()}"', "X_Linked_Size": len(data)}
        if hub.storage:
            return self.reply(302, Location=hub.storage.url + path, **headers)
        first = int((self.headers["Range"] or "bytes=0-")[6:-1]) if hub.ranges else 0
        body = (data[::-1] if hub.corrupts else data)[first:]
        self.reply(206 if first else 200, body, hub.breaks_after, **headers)


class Hub(ThreadingHTTPServer):
    token = storage = None
    breaks_after = None  # The bytes of a large file that one answer carries.
    corrupts, ranges = False, True

    def __init__(self, files):
        super().__init__(("127.0.0.1", 0), Handler)
        self.files, self.requests, self.url = files, [], f"http://127.0.0.1:{self.server_port}"
        self.refs, self.other_commits = {"main": COMMIT}, {}
        self.trouble = lambda method, path: None  # It may give a status and headers to answer with.
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer_with(self, method, path_end, troubles):
        """Gives the matching requests these answers in turn. None, or their end, is the usual answer."""
        answers = iter(troubles)
        self.trouble = lambda verb, path: (
            next(answers, None) if verb == method and path.endswith(path_end) else None
        )

    def count(self, method, path_end):
        return sum(verb == method and path.endswith(path_end) for verb, path, _ in self.requests)
