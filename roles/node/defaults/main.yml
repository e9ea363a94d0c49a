---
node_user: ""
node_group: ""
