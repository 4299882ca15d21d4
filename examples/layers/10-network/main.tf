# A file stands in for the network. Delete it by hand to see drift.

terraform {
  required_providers {
    local = { source = "hashicorp/local" }
  }
}

resource "local_file" "network" {
  filename = "network.txt"
  content  = "network"
}
