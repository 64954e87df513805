name: kubectl-owners
description: Runs `kubectl owners plan` or `drift`, writes the job summary, and keeps one comment on the pull request up to date.

inputs:
  command:
    description: plan or drift.
    default: plan
  filename:
    description: Manifests, as for -f. One file or folder on each line; folders are read with their subfolders.
  kustomize:
    description: A kustomization's folder, as for -k.
  release:
    description: As for --for, such as helm/shop or application/shop.
  namespace:
    description: As for -n.
  fail-on:
    description: As for --fail-on.
  config:
    description: The team's file, as for --config.
  arguments:
    description: Any other arguments, one on each line. They are not split or expanded.
  comment:
    description: Whether to comment on the pull request.
    default: "true"
  key:
    description: Runs with the same key share a comment. By default, those of one job with the same inputs do.
  token:
    description: Needs the permission `pull-requests write` to comment.
    default: ${{ github.token }}

outputs:
  exit-code:
    description: The command's exit code. The step fails unless it is 0.
    value: ${{ steps.run.outputs.exit-code }}
  report:
    description: The path of the report, in Markdown.
    value: ${{ steps.run.outputs.report }}

runs:
  using: composite
  steps:
  - id: run
    shell: bash
    run: '"$GITHUB_ACTION_PATH/scripts/action"'
    # Inputs reach the shell only as variables, so that none is ever read as code.
    env:
      OWNERS_COMMAND: ${{ inputs.command }}
      OWNERS_FILENAME: ${{ inputs.filename }}
      OWNERS_KUSTOMIZE: ${{ inputs.kustomize }}
      OWNERS_RELEASE: ${{ inputs.release }}
      OWNERS_NAMESPACE: ${{ inputs.namespace }}
      OWNERS_FAIL_ON: ${{ inputs.fail-on }}
      OWNERS_CONFIG: ${{ inputs.config }}
      OWNERS_ARGUMENTS: ${{ inputs.arguments }}
      OWNERS_COMMENT: ${{ inputs.comment }}
      OWNERS_KEY: ${{ inputs.key }}
      OWNERS_TOKEN: ${{ inputs.token }}
      OWNERS_REPOSITORY: ${{ github.action_repository }}
