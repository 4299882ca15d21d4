# A file stands in for the platform. Delete it by hand to see drift.

terraform {
  required_providers {
    local = { source = "hashicorp/local" }
  }
}

resource "local_file" "platform" {
  filename = "platform.txt"
  content  = "platform"
}
