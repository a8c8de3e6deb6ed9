# What `noust-agent app export` writes: the settings that a manifest has no key for.
app:
  keep_releases: 3
hooks:
  pre_deploy:
    - run: /usr/bin/python3 -m compileall -q .
