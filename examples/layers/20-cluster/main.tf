# A file stands in for the cluster. Delete it by hand to see drift.

terraform {
  required_providers {
    local = { source = "hashicorp/local" }
  }
}

resource "local_file" "cluster" {
  filename = "cluster.txt"
  content  = "cluster"
}
