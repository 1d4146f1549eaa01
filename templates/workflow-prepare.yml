      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Install cub
        if: runner.environment == 'github-hosted'
        run: |
          if [[ ! $CUB_SOURCE =~ ^git\+.+@[0-9a-f]{40}$ ]]; then
            echo "Set CUB_SOURCE to git+URL@COMMIT, for the cub that you use." >&2
            exit 1
          fi
          pipx install "$CUB_SOURCE"
      - name: Let git use the token without storing it
        run: |
          git config user.name "cub"
          git config user.email "cub@users.noreply.github.com"
          # shellcheck disable=SC2016
          git config credential.helper '!f() { echo username=cub; echo "password=$GH_TOKEN"; }; f'
