---
# As .gitlab-ci.yml in the repository of your inventory. The runner needs SSH to the nodes, and ampnode's wheel
# installed.
stages: [gate, deploy]

workflow:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

gate:
  stage: gate
  # Two gates at once would find each other's GPUs busy.
  resource_group: gpu-fleet
  script:
    - ansible-playbook -i inventory ampnode.gpu.gate
  artifacts:
    when: always
    paths: [reports/]
    reports:
      junit: reports/junit.xml

# Put your own deployment here.
deploy:
  stage: deploy
  resource_group: gpu-fleet
  script:
    - ansible-playbook -i inventory deploy.yml
