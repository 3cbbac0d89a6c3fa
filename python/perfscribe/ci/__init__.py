"""`python -m perfscribe.ci`: the job that action.yml and examples/ci run."""
