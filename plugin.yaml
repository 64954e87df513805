apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: owners
spec:
  version: v0.1.0
  shortDescription: Show who owns each field of an object
  description: |
    Decodes metadata.managedFields and shows which manager owns each field of
    an object, what has drifted from last-applied or from a Helm release, and
    what the next deploy will conflict on or delete. It never changes the
    cluster, and it hides the values of Secrets and other credentials.
  caveats: |
    For shell completion, link the same binary onto your PATH under a second name:

      ln -s kubectl-owners "${KREW_ROOT:-$HOME/.krew}/bin/kubectl_complete-owners"
  platforms: [] # Nothing is published yet. scripts/release fills this in, and adds the homepage.
