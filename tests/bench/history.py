"""Reviews a repository's last commits without a model, and compares each file list with git's.

Usage: history.py PALISADE REPOSITORY [COMMITS]
"""

import json
import os
import subprocess
import sys


def run(*command):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.run(command, cwd=sys.argv[2], env=env, capture_output=True, text=True)


def git_files(commit):
    fields = iter(
        run("git", "diff", "--numstat", "-z", f"{commit}^", commit).stdout.split("\0")[:-1]
    )
    files = {}
    for field in fields:
        added, removed, path = field.split("\t", 2)
        old_path, path = (None, path) if path else (next(fields), next(fields))
        files[path, old_path] = (int(added.replace("-", "0")), int(removed.replace("-", "0")))
    return files


def main():
    limit = sys.argv[3] if len(sys.argv) > 3 else "100"
    commits = run("git", "rev-list", "--min-parents=1", "-n", limit, "HEAD").stdout.split()
    wrong = files = other_counts = 0
    for commit in commits:
        flags = ["--no-model", "--format=json", f"--base={commit}^", f"--head={commit}"]
        ran = run(sys.argv[1], "review", *flags)
        report = json.loads(ran.stdout) if ran.returncode in (0, 1) else None
        theirs = git_files(commit)
        ours = {
            (file["path"], file["old_path"]): (file["added"], file["removed"])
            for file in (report["files"] if report else [])
        }
        if not report or report["failures"] or ours.keys() != theirs.keys():
            wrong += 1
            print(commit, ours.keys() ^ theirs.keys(), ran.stderr.strip())
        files += len(theirs)
        other_counts += sum(ours.get(key, counts) != counts for key, counts in theirs.items())
    print(f"{len(commits) - wrong} of {len(commits)} commits list the same files as git")
    print(f"{files - other_counts} of {files} files have the same line counts")
    sys.exit(wrong > 0 or not commits)


main()
