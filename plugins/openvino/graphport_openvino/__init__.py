"""The OpenVINO IR writer and runner."""
