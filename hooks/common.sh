# shellcheck shell=bash
# Sourced by the Kubernetes hooks: keep it in the same folder.
set -euo pipefail

hook=${0##*/}
phase=${TF_GUARD_HOOK:-pre_apply}

# Marks the nodes that drain-nodes cordoned, so that an operator's own cordon is never lifted.
export CORDON_MARK=tf-guard/cordoned

default_machine_types='vsphere_virtual_machine aws_instance google_compute_instance
  azurerm_virtual_machine azurerm_linux_virtual_machine azurerm_windows_virtual_machine
  openstack_compute_instance_v2'

fail() {
  printf '%s: %s\n' "$hook" "$*" >&2
  exit 1
}

# jq that stops the hook when it fails. Call it in an assignment, so that the failure is seen.
query() {
  local json=$1
  shift
  printf '%s\n' "$json" | jq -rn "$@" 2>"$errors" ||
    fail "jq failed: $(last_error); check jq and what kubectl prints"
}

kube_without_time_limit() {
  kubectl ${TF_GUARD_KUBE_CONTEXT:+"--context=$TF_GUARD_KUBE_CONTEXT"} "$@" </dev/null 2>"$errors"
}

kube() { kube_without_time_limit --request-timeout=20s "$@"; }

last_error() { awk 'NF { line = $0 } END { print (line == "" ? "no message" : line) }' "$errors"; }

on_one_line() { printf '%s\n' "$1" | paste -s -d ' ' -; }

require_seconds() {
  [[ $2 =~ ^(0|[1-9][0-9]{0,8})$ ]] || fail "$1 is not a number of seconds; set it to one, or unset it"
}

# Runs a check that sets $problem when it fails: once before an apply, and until it passes after one.
insist_on() {
  local check=$1 limit=${TF_GUARD_HEALTH_WAIT:-240} interval=${TF_GUARD_HEALTH_INTERVAL:-5} deadline
  require_seconds TF_GUARD_HEALTH_WAIT "$limit"
  require_seconds TF_GUARD_HEALTH_INTERVAL "$interval"
  deadline=$((SECONDS + limit))
  until "$check"; do
    [ "$phase" = post_apply ] || fail "$problem; repair that, then apply again"
    [ $SECONDS -lt $deadline ] ||
      fail "after ${limit}s, $problem; repair that before the next change, or raise TF_GUARD_HEALTH_WAIT"
    sleep $((interval < deadline - SECONDS ? interval : deadline - SECONDS))
  done
}

fetch_nodes() {
  nodes=$(kube get nodes --output=json) && return
  problem="kubectl cannot list the nodes ($(last_error))"
  return 1
}

# Sets $machines to the review's changes to machines that pass a jq condition.
select_machines() {
  # shellcheck disable=SC2016
  machines=$(query "$review" --compact-output --arg types "${TF_GUARD_MACHINE_TYPES:-$default_machine_types}" '
    [$types | scan("\\S+")] as $types
    | [input.changes[] | select(IN(.type; $types[]) and ('"$1"')) | {address, name, action, disruptive}]')
}

# jq functions over a list of {host, healthy}: nodes or etcd members.
# Case is ignored, and either side may carry a domain.
# shellcheck disable=SC2016
host_functions='
  def on_machine($machine):
    ($machine.name | strings | ascii_downcase) as $name
    | map(select(.host == $name)) as $exact
    | if $exact != [] then $exact
      else map(select(.host | strings | . as $host
        | startswith($name + ".") or ($name | startswith($host + ".")))) end;
  # A machine without a name may be a healthy one.
  def loses_a_healthy_one($machines):
    . as $hosts | any($machines[] | select(.disruptive);
      . as $machine | (.name | type) != "string" or any($hosts | on_machine($machine)[]; .healthy));
  def under_repair($machines):
    if loses_a_healthy_one($machines) then []
    else [($machines[] | select(IN(.action; "create", "replace"))) as $machine
      | on_machine($machine) | select(length == 1)[]] end;'

# Queries the node list with `affected_nodes` defined: the nodes that run on $machines.
query_nodes() {
  # shellcheck disable=SC2016
  query "$machines $nodes" "$host_functions"'
    input as $machines
    | [input.items[] | .host = .metadata.name
        | .healthy = any(.status.conditions[]?; .type == "Ready" and .status == "True")] as $nodes
    | def nodes_by_machine: $machines[] as $machine | $nodes | on_machine($machine);
      def affected_nodes: [nodes_by_machine[]] | unique_by(.metadata.name);
    '"$1"
}

# Ends a health hook that has nothing to protect, or no cluster left to ask.
exit_unless_health_matters() {
  local disrupts
  if [ "$phase" = post_apply ]; then
    [ "$destroys_stack" = false ] || exit 0
  elif [ ! -t 0 ]; then # Run by hand there is no plan, and the check is the point.
    disrupts=$(query "$review" 'any(input.changes[]; .disruptive != false)')
    [ "$disrupts" = true ] || exit 0
  fi
}

# Recording drift changes no infrastructure, and must stay possible while a cluster is ill.
if [ "${TF_GUARD_MODE:-}" = refresh-only ]; then exit 0; fi

for program in kubectl jq; do
  type -P "$program" >/dev/null || fail "$program is not on PATH; install it, or take this hook out of tf.toml"
done

errors=$(mktemp)
trap 'rm -f "$errors"' EXIT

if [ -t 0 ]; then
  review='{"destroys_stack": false, "changes": []}'
else
  review=$(jq -cne 'input | select((.format_version | startswith("1."))
    and (.changes | type) == "array" and (.destroys_stack | type) == "boolean")' 2>"$errors") ||
    fail "jq found no review of format 1 on standard input; check jq, and run this hook from tf.toml"
fi

# TF_GUARD_MODE cannot tell: it is "destroy" for a targeted destroy too.
destroys_stack=$(query "$review" 'input.destroys_stack')
