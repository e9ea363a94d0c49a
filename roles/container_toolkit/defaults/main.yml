---
container_toolkit_version: ""
container_toolkit_allow_restart: false
