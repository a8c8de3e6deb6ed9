# Checks the manifest of each pull request. It needs no server and no secret.
# Unless the runner has noust-agent, set the repository variable NOUST_AGENT_GIT to the git URL to build it from.
name: Noust manifest
on: pull_request
permissions:
  contents: read
jobs:
  validate:
    runs-on: ubuntu-latest
    env:
      NOUST_AGENT_GIT: ${{ vars.NOUST_AGENT_GIT }}
    steps:
      - uses: actions/checkout@v4
      - run: command -v noust-agent || cargo install --locked --git "${NOUST_AGENT_GIT:?}" noust-agent
      - run: noust-agent validate noust-manifest.yaml
