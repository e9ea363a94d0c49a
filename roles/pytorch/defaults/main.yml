---
pytorch_index_url: ""
pytorch_python: python3
