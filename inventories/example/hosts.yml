---
gpu:
  hosts:
    gpu-01.example.com:
    gpu-02.example.com:
