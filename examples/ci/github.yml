---
# For .github/workflows/ in the repository of your inventory. The runner needs SSH to the nodes, and ampnode's wheel
# installed.
name: Gate and deploy

"on":
  workflow_dispatch:
  push:
    branches: [main]

permissions:
  contents: read

# Two gates at once would find each other's GPUs busy.
concurrency: gpu-fleet

jobs:
  gate:
    runs-on: self-hosted
    permissions:
      contents: read
      checks: write
    steps:
      - uses: actions/checkout@v4
      - name: Judge the nodes
        run: ansible-playbook -i inventory ampnode.gpu.gate
      - name: Show each node as a test
        if: ${{ !cancelled() }}
        uses: mikepenz/action-junit-report@v5
        with:
          report_paths: reports/junit.xml
          require_tests: true
      - name: Keep the reports
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: reports
          path: reports/

  deploy:
    needs: gate
    runs-on: self-hosted
    steps:
      - uses: actions/checkout@v4
      - name: Put your own deployment here
        run: ansible-playbook -i inventory deploy.yml
