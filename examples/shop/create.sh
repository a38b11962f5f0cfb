#!/bin/sh
# Makes the example repository in the empty folder $1: main, and a branch with three faults.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
cd "$1"
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
commit() {
  git add --all
  git -c user.name=example -c user.email=example@example.invalid commit --quiet --message "$1"
}

git init --quiet --initial-branch=main
cp -R "$here/base/." .
commit "Add the cart"

git switch --quiet --create checkout
cp -R "$here/change/." .
# The token has the right form, and is made up on the spot.
printf 'DEPLOY_TOKEN = "%s_%s"\n' ghp "$(od -An -N18 -tx1 /dev/urandom | tr -d ' \n')" >shop/settings.py
commit "Add checkout with coupons"
