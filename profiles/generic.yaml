# What any command needs to work on a project. Every other built-in profile extends it.
profile: generic
default: deny

filesystem:
  direct:
    # Every program loads from these, and they hold none of the user's secrets.
    - /usr
    - /{bin,sbin,lib,lib32,lib64,libx32}
    - /sys
    - /{nix,gnu}/store

  allow_read:
    # Without the system's login script, a login shell keeps the PATH that it is given.
    - {path: /etc/**, except: ['/etc/{profile,zprofile,zsh/zprofile}']}
    # Named in full, so that the grant follows it to wherever this system keeps the file.
    - /etc/resolv.conf
    # NixOS's programs and drivers.
    - /run/{current-system/sw,opengl-driver}/**
    # Fonts, manuals, installed packages, certificates and the names of directory users.
    - /var/{cache/{fontconfig,man},lib/{dpkg,rpm,pacman/local,ca-certificates,sss/mc}}/**
    # Tools look for this empty file to learn that they are in a container.
    - /.dockerenv
    # Shell start-up files, ~/.npmrc, pip.conf and Maven's settings are left out, as people keep tokens in them.
    - ~/.gitconfig
    - ~/.config/git/{config,ignore,attributes}
    # Skills that several agents share.
    - ~/.agents/skills/**
    - ~/.{terminfo,inputrc,editorconfig,tool-versions,nvmrc,python-version}
    # Certificates
    - ${env:SSL_CERT_FILE}
    - ${env:SSL_CERT_DIR}
    - ${env:NIX_SSL_CERT_FILE}
    - ${env:NODE_EXTRA_CA_CERTS}
    - ${env:REQUESTS_CA_BUNDLE}
    - ${env:CURL_CA_BUNDLE}
    - ${env:AWS_CA_BUNDLE}
    - ${env:GIT_SSL_CAINFO}
    - ${env:CARGO_HTTP_CAINFO}
    - ${env:PIP_CERT}
    # Toolchains are read-only, as they run outside too. Each is named so as to leave out the tokens beside it.
    # Rust
    - '{~/.cargo,${env:CARGO_HOME}}/{bin,config.toml}'
    - '{~/.rustup,${env:RUSTUP_HOME}}/**'
    # JavaScript
    - ~/.{nvm,volta,fnm,nodenv,bun/bin,deno/bin,yarn/bin,npm-global/{bin,lib}}/**
    - ~/.local/{lib/node_modules,share/{fnm,nvm,pnpm}}/**
    - '{${env:NVM_DIR},${env:VOLTA_HOME},${env:FNM_MULTISHELL_PATH}}/**'
    # These browsers are large, and installed once.
    - ~/.cache/{ms-playwright,puppeteer}/**
    # Python
    - ~/{.pyenv,.virtualenvs,.conda/envs,.pixi/{bin,envs},miniconda3,miniforge3,anaconda3,micromamba}/**
    - ~/.local/{lib/python*,pipx/venvs,share/{uv/python,uv/tools,pipx/venvs,pypoetry/venv,virtualenvs}}/**
    - '{${env:PYENV_ROOT},${env:CONDA_PREFIX}}/**'
    - ${env:VIRTUAL_ENV}/{bin,lib,lib64,include,pyvenv.cfg}
    # Go, the JVM and Ruby
    # go/env is not masked, so it should hold no tokens.
    - ~/{go/bin,sdk,.goenv,.config/go/env}
    - ~/.{sdkman/candidates,jdks,jenv,rbenv,rubies,gem/ruby,local/share/gem/ruby}/**
    - '{${env:GOROOT},${env:JAVA_HOME}}/**'
    # Managers of many tools
    - ~/.{asdf,local/share/mise,local/state/mise,config/mise/config.toml}
    - '{${env:ASDF_DATA_DIR},${env:MISE_DATA_DIR}}/**'
    - '{~/.nix-profile,~/.local/state/nix/profile,/nix/var/nix/profiles/default,~/.guix-profile}/**'
    - '{/opt/homebrew,/home/linuxbrew/.linuxbrew}/{bin,sbin,lib,include,share,opt,Cellar,Frameworks,etc/{ca-certificates,openssl@3,gitconfig}}/**'
    - /opt/{conda,rh,java,maven,gradle,cuda,rocm,google/chrome,hostedtoolcache}/**
    # Where macOS's installers put toolchains
    - '{~,}/Library/{Java/JavaVirtualMachines,Developer/Toolchains,Python}/**'
    - /Library/{Frameworks,Ruby,Perl}/**
    - /opt/local/{bin,sbin,lib,libexec,include,share,Library,etc/gitconfig}/**
    - ~/Library/{pnpm,Caches/ms-playwright,Application Support/{fnm,go/env,pipx/venvs,pypoetry/venv}}/**
    # A link shows only what another rule allows. The user's own scripts may hold tokens.
    - {path: ~/.local/bin/*, kind: symlink}
    - ~/.local/bin/{uv,uvx,mise,python*,pip*,poetry,pytest,ruff,mypy,black,pre-commit,node,npm,npx,pnpm,yarn,rg,fd,jq,just}

  allow_write:
    - ${PROJECT}/**
    - ${PROJECT_CACHE}/**

  protect:
    # git runs these. Its settings may change only in keys that name no command.
    - {path: '**/.git/hooks/*', except: ['**/.git/hooks/*.sample'], hold: true}
    - {path: '**/.git/{modules,worktrees}/*/**/hooks/*', except: ['**/hooks/*.sample'], hold: true}
    - {path: '**/?*.git/hooks/*', except: ['**/hooks/*.sample'], hold: true}
    - path: '**/{.git,.git/modules/*/**,.git/worktrees/*/**,?*.git}/{config,config.worktree}'
      hold: true
      except_keys:
        - core.{repositoryformatversion,filemode,bare,logallrefupdates,symlinks,ignorecase,precomposeunicode,worktree}
        - core.{autocrlf,eol,safecrlf,quotepath,abbrev,sparsecheckout,sparsecheckoutcone,untrackedcache,longpaths}
        - extensions.{objectformat,refstorage,worktreeconfig,relativeworktrees,partialclone}
        - remote.*.{url,pushurl,fetch,push,tagopt,mirror,prune,promisor,partialclonefilter,followremotehead,gh-resolved}
        - remote.pushdefault
        - branch.*.{remote,pushremote,merge,rebase,description,vscode-merge-base,gh-merge-base}
        - submodule.*.{url,active,branch}
        - submodule.active
        - user.{name,email}
        - pull.{rebase,ff}
        - push.{default,autosetupremote,followtags}
        - fetch.prune
        - merge.{ff,conflictstyle}
        - rebase.{autostash,autosquash}
        - rerere.{enabled,autoupdate}
        - diff.{algorithm,renames}
        - blame.ignorerevsfile
        - index.sparse
        - init.defaultbranch
        - '{commit,tag}.gpgsign'
        - gc.auto
        - lfs.repositoryformatversion
        - advice
        - color
    # It would turn the user's next checkout on another folder.
    - {path: '**/.git/config', keys: [core.worktree]}
    # Symlinks and pointers could send git to settings of the agent's making.
    - {path: '**/.git/hooks', kind: symlink}
    - {path: '**/.git', check: git_pointer}
    - {path: '**/{.git,.git/modules/*/**,.git/worktrees/*/**,?*.git}/commondir', check: git_pointer}
    # git tests for symlinks with one named tXXXXXX.
    - {path: '**/.git/{modules,worktrees}/**', kind: symlink, except: ['**/.git/{modules,worktrees}/*/**/t??????']}
    - {path: '**/.git/{modules,worktrees}/*/**/t??????', kind: symlink, check: git_pointer}
    # git takes any folder that has this file for a repository, and would run what its settings name.
    - path: '**/HEAD'
      kind: file
      except:
        # What packages ship is neither the project's secret nor its settings.
        - &packages '{**/{node_modules,site-packages}/*,${PROJECT}/**/vendor/*/*,${PROJECT_CACHE},${SESSION_TMP}}/**'
        - '**/{.git,?*.git}/**/HEAD'
        - ${PROJECT}/**/{test,tests,testdata,fixtures}/*/*/**
        - ~/.local/share/opencode/snapshot/*/*/HEAD
    # Agents, editors and shells run these when they next start.
    - path: '**/.claude/settings.json'
      hold: true
      except: &elsewhere
        - *packages
        # These have rules of their own, below and in each agent's profile.
        - ~/.{claude/settings.json,codex/config.toml,gemini/settings.json}
        - ~/.qwen/{settings.json,extensions,skills}
    # "Don't ask again" is saved in the free keys.
    - {path: '**/.claude/settings.local.json', except_keys: ['permissions.{allow,ask}'], except: *elsewhere, hold: true}
    # A skill's front matter can start hooks too, and one agent could write another's settings.
    - {path: '**/.claude/{hooks,agents,commands,skills,launch.json,scheduled_tasks.json}', except: *elsewhere, hold: true}
    - {path: '**/{.mcp.json,.aider.conf.yml,opencode.json,opencode.jsonc}', except: *elsewhere, hold: true}
    - {path: '**/.codex/{config.toml,hooks.json,.env,rules}', except: *elsewhere, hold: true}
    - {path: '**/.gemini/{settings.json,.env,extensions,agents,commands,policies}', except: *elsewhere, hold: true}
    - {path: '**/.opencode/{plugin,plugins,tool,tools,agent,agents,command,commands,package.json}', except: *elsewhere, hold: true}
    - {path: '**/.cursor/{mcp.json,hooks.json,cli.json,hooks}', except: *elsewhere, hold: true}
    - {path: '**/.github/{hooks,extensions,mcp.json,lsp.json,copilot/settings{,.local}.json}', except: *elsewhere, hold: true}
    - {path: '**/.qwen/{settings.json,.env,extensions,agents,commands,skills}', except: *elsewhere, hold: true}
    - {path: '**/{.pi/{extensions,settings.json,mcp.json},.amp/{settings.json,plugins}}', except: *elsewhere, hold: true}
    - {path: '**/.vscode/{tasks,settings,launch,mcp}.json', except: *elsewhere, hold: true}
    - {path: '**/{.devcontainer.json,.devcontainer/{,*/}devcontainer.json}', except: *elsewhere, hold: true}
    - {path: '**/.envrc{,.local,.private}', except: *elsewhere, hold: true}
    # An installed hook manager reads these at each commit.
    - {path: '**/{.pre-commit-config.yaml,{,.}lefthook{,-local}.{yml,yaml,toml,json}}', except: *elsewhere, hold: true}
    # Nothing here grants the rest. These rules hold if a policy makes the home folder writable.
    - path: ~/.{claude.json,claude/{.claude,settings}.json,codex/config.toml,{gemini,qwen}/settings.json}
      keys: [hooks, env, apiKeyHelper, statusLine, notify, tools, mcpServers, mcp_servers, projects.*.mcpServers]
    - ~/.{bashrc,bash_profile,bash_login,bash_logout,bash_aliases,profile,zshrc,zshenv,zprofile,zlogin,gitconfig}
    - ~/.config/{fish,git,autostart,systemd,environment.d}/**
    - ~/.ssh/{config,rc,authorized_keys}

  # These files must stay usable, and people keep tokens in them.
  mask:
    - '**/{.git,.git/modules/*/**,.git/worktrees/*/**,?*.git}/{config,config.worktree}'
    - '**/{.gitconfig,.config/git/config,etc/gitconfig}'
    # Package managers. Nothing grants the user's own, so whoever does means the token to be used.
    - {path: '**/.{npmrc,yarnrc,yarnrc.yml}', except: [*packages, '~/.{npmrc,yarnrc,yarnrc.yml}']}
    - {path: '**/{bunfig.toml,{nuget,NuGet}.{c,C}onfig,gradle.properties}', except: [*packages, '~/.{gradle,nuget,config}/**']}
    - {path: '**/{.cargo/config.toml,mise/config.toml,{,.}mise{,.*}.local.toml}', except: [*packages]}
    - {path: auth.json, keys: [http-basic.*.password, '{bearer,github-oauth,gitlab-oauth,gitlab-token,bitbucket-oauth}']}
    # Frameworks and deploy tools, which write these files too or need the other settings in them.
    - path: '**/{?*.env,.env[-_]*,.envrc{,.local,.private},.flaskenv,.Renviron}'
      except: [*packages, '**/{*example*,*sample*,*template*}']
    - {path: '**/{local.settings.json,{local,sentry}.properties,wp-config.php,.kamal/secrets*,kubeconfig}', except: [*packages]}
    - {path: '**/*.{tfvars,tfvars.json,tfstate,tfstate.backup,pkrvars.hcl}', except: [*packages]}

  redact:
    # A folder of this name is a venv.
    - {path: '**/.env', kind: file, except: [*packages]}
    - {path: '**/{.env~,#.env*#}', kind: file, except: [*packages]}
    - path: '**/.env.*'
      kind: file
      except:
        - '**/.env.{example,sample,template,dist,defaults,schema,d.ts}'
        - '**/.env.*.{example,sample,template,dist}'
        # The names under which editors and patch save a template.
        - '**/.env{*.example,*.sample,*.template,*.dist,.defaults,.schema,.d.ts}{~,.bak,.orig,.rej,.sw?,.tmp*,.[0-9]*,.o??????}'
        - *packages
    # The local secrets of frameworks and deploy tools.
    - {path: '**/.dev.vars{,.*}', kind: file, except: [*packages, '**/.dev.vars{,.*}.{example,sample,template,dist}']}
    - {path: '**/{.secrets,.secrets.{toml,yaml,yml,json},.secret.local,.runtimeconfig.json}', kind: file, except: [*packages]}
    - {path: '**/{.{streamlit,dlt}/secrets.toml,config/{secrets.yml,*.secret.exs},{key,keystore}.properties}', kind: file, except: [*packages]}
    - {path: '**/{.sentryclirc,.httr-oauth,.vault-token,.vault[-_]pass*,.terraformrc,credentials.tfrc.json}', kind: file, except: [*packages]}
    - {path: '**/{cypress.env.json,http-client.private.env.json,export_credentials.cfg,.vscode/sftp.json,sftp-config.json}', kind: file, except: [*packages]}
    - path: '**/{service[-_]account{,[-_]key}.json,serviceAccount{,Key}.json,*-firebase-adminsdk-*.json,client_secret_*.json}'
      kind: file
      except: [*packages]
    # Nothing grants these. The rules are here for the day that something does.
    - '**/.aws/{credentials,sso/cache,cli/cache}'
    - '**/.config/{gcloud,gh/hosts.yml,git/credentials}'
    - '**/.{azure,kube/config,docker/config.json}'
    - '**/.{netrc,git-credentials,pypirc,pgpass}'
    - '**/.cargo/{credentials,credentials.toml}'

  deny:
    # A stub of a key would tell nothing useful.
    - {path: ~/.ssh/id_*, except: [~/.ssh/*.pub]}
    - ~/.gnupg/{private-keys-v1.d,secring.gpg}
    - path: '**/{id_rsa,id_dsa,id_ecdsa,id_ecdsa_sk,id_ed25519,id_ed25519_sk,*.ppk,*.p12,*.pfx,*.key,key.pem,*[-_.]key.pem,privkey.pem,private.pem,*.jks,*.keystore,AuthKey_*.p8}'
      kind: file
      except:
        - *packages
        # Keys in these folders are samples.
        - ${PROJECT}/**/{vendor,test,tests,testdata,fixtures}/**
        - /usr/{lib,share}/**
        # These hold Android's public debugging key, and certificates.
        - '**/{debug.keystore,*[tT]rust*.jks,cacerts.jks}'
        # Claude Code makes one for each session.
        - ~/.claude/sessions/*.key
    - /etc/{shadow,shadow-,gshadow,gshadow-,ssl/private,ssh/ssh_host_*_key}

exec:
  default: allow
  # These count once a policy that extends this one has an allow list.
  allow:
    - '{sh,bash,dash,zsh,env,which,nohup,timeout,nice,xargs,sleep,true,false,test,\[,expr,seq,yes}'
    - '{cat,cp,mv,rm,ln,ls,mkdir,rmdir,touch,chmod,stat,install,mktemp,mkfifo,truncate,dd,du,df,sync}'
    - '{echo,printf,printenv,pwd,basename,dirname,readlink,realpath,date,id,whoami,uname,hostname,nproc,tty,stty,ps,kill,locale,getconf}'
    - '{head,tail,wc,sort,uniq,cut,tr,tee,paste,comm,join,split,tac,nl,od,fold,base64,md5sum,sha1sum,sha256sum,sha512sum}'
    - '{grep,egrep,fgrep,rg,sed,awk,find,diff,cmp,patch,file,less,tar,gzip,gunzip,coreutils}'
    - '{git-*,as,ld}'
    - /usr/{,local/}{lib,libexec}/{git-core,gcc}/**
    - /usr/{lib/go*,local/go}/pkg/tool/**
    - ${env:GOROOT}/pkg/tool/**

env:
  pass_through:
    - '{PATH,HOME,USER,LOGNAME,SHELL,PWD,TZ,LANG,LANGUAGE,LC_*,CI,EDITOR,VISUAL,PAGER}'
    - '{TERM,TERM_PROGRAM,TERM_PROGRAM_VERSION,TERMINFO,COLORTERM,COLUMNS,LINES,NO_COLOR,FORCE_COLOR}'
    - '{HTTP_PROXY,HTTPS_PROXY,ALL_PROXY,NO_PROXY,http_proxy,https_proxy,all_proxy,no_proxy}'
    - '{SSL_CERT_FILE,SSL_CERT_DIR,NIX_SSL_CERT_FILE,NODE_EXTRA_CA_CERTS,{REQUESTS,CURL,AWS}_CA_BUNDLE,GIT_SSL_CAINFO,CARGO_HTTP_CAINFO,PIP_CERT}'
    - GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL,DATE}
    - '{CC,CXX,AR,CFLAGS,CXXFLAGS,CPPFLAGS,LDFLAGS,MAKEFLAGS,CPATH,LIBRARY_PATH,LD_LIBRARY_PATH,PKG_CONFIG_PATH,SOURCE_DATE_EPOCH}'
    - '{{ASAN,LSAN,UBSAN,TSAN}_OPTIONS,CUDA_VISIBLE_DEVICES}'
    - CMAKE_{PREFIX_PATH,INCLUDE_PATH,LIBRARY_PATH,GENERATOR,BUILD_PARALLEL_LEVEL}
    - '{RUSTUP_HOME,RUSTUP_TOOLCHAIN,RUSTFLAGS,RUST_BACKTRACE,RUST_LOG,CARGO_BUILD_JOBS,CARGO_INCREMENTAL}'
    - '{NVM_DIR,NVM_BIN,VOLTA_HOME,FNM_DIR,NODE_ENV,NODE_OPTIONS,NODE_PATH,npm_config_registry,NPM_CONFIG_REGISTRY}'
    - '{PYENV_ROOT,PYENV_VERSION,VIRTUAL_ENV,CONDA_PREFIX,PYTHONPATH,PIP_INDEX_URL,UV_DEFAULT_INDEX,UV_PYTHON}'
    - '{GOROOT,GOPROXY,GONOPROXY,GOPRIVATE,GOSUMDB,GONOSUMDB,GOFLAGS,GOTOOLCHAIN,GOOS,GOARCH,CGO_*}'
    - '{JAVA_HOME,RBENV_VERSION,ASDF_DIR,ASDF_DATA_DIR,MISE_DATA_DIR,HOMEBREW_PREFIX}'
    - '{DEVELOPER_DIR,SDKROOT,MACOSX_DEPLOYMENT_TARGET,__CF_USER_TEXT_ENCODING}'
    # Nix's compilers and libraries find everything through these. NIX_CONFIG can hold tokens.
    - '{NIX_{CC,BINTOOLS,CFLAGS,LDFLAGS,PKG_CONFIG,HARDENING,LD,STORE}*,IN_NIX_SHELL,LOCALE_ARCHIVE*,TZDIR,TERMINFO_DIRS}'
  # Each project has caches of its own, so that none can poison what another will run.
  inject:
    XDG_CACHE_HOME: ${PROJECT_CACHE}
    CARGO_HOME: ${PROJECT_CACHE}/cargo
    npm_config_cache: ${PROJECT_CACHE}/npm
    PNPM_HOME: ${PROJECT_CACHE}/pnpm-home
    YARN_GLOBAL_FOLDER: ${PROJECT_CACHE}/yarn-berry
    BUN_INSTALL_CACHE_DIR: ${PROJECT_CACHE}/bun
    UV_TOOL_DIR: ${PROJECT_CACHE}/uv-tools
    GOPATH: ${PROJECT_CACHE}/go
    GRADLE_USER_HOME: ${PROJECT_CACHE}/gradle
    MAVEN_OPTS: -Dmaven.repo.local=${PROJECT_CACHE}/maven
    # Chromium needs a writable folder, and the user's holds cookies.
    CHROME_CONFIG_HOME: ${PROJECT_CACHE}/chrome
    # Playwright would otherwise look in the moved cache.
    PLAYWRIGHT_BROWSERS_PATH: ${HOME}/.cache/ms-playwright
