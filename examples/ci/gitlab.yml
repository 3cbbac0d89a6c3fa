# For .gitlab-ci.yml. Replace HOST, OWNER and COMMIT by the repository and the full commit id of
# perfscribe that you use; pip then caches its build. Put an access token with the scopes api and
# write_repository into the masked variable PERFSCRIBE_TOKEN. GitLab.com's free tier has no project
# access tokens, so take a personal one there, best of an account that is only in this project.
.perfscribe:
  image: rust:1.95-trixie
  variables:
    PIP_CACHE_DIR: $CI_PROJECT_DIR/.cache/pip
  cache:
    key: perfscribe-$CI_RUNNER_EXECUTABLE_ARCH
    paths: [.cache/pip]
    when: always
  before_script:
    - apt-get update -qq && apt-get install -qq glab python3-venv
    - python3 -m venv /tmp/venv && . /tmp/venv/bin/activate
    - pip install pytest git+https://HOST/OWNER/perfscribe.git@COMMIT

measure:
  extends: .perfscribe
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  parallel:
    matrix:
      # The tags of your runners, such as one for each GPU model.
      - RUNNER: [saas-linux-small-amd64, saas-linux-small-arm64]
  tags: [$RUNNER]
  script:
    # To run both sides of a merge request in pairs, add --ab='-- pytest --perfscribe={results}'.
    - python3 -m perfscribe.ci --run='pytest --perfscribe=perf-results' --machine="$RUNNER" --summary=perf-summary.md
  artifacts:
    when: always
    paths: [perf-results, perf-summary.md]

pages:
  extends: .perfscribe
  stage: deploy
  rules:
    # The night on which a regression fails a job is the one on which people look.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: always
  dependencies: []
  script:
    - python3 -m perfscribe.ci --results= --issues=false --site=public
  artifacts:
    paths: [public]
