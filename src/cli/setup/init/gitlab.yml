# Checks the manifest of each merge request. It needs no server and no secret.
# Unless the image has noust-agent, set the CI/CD variable NOUST_AGENT_GIT to the git URL to build it from.
noust-manifest:
  image: rust:1
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - command -v noust-agent || cargo install --locked --git "${NOUST_AGENT_GIT:?}" noust-agent
    - noust-agent validate noust-manifest.yaml
