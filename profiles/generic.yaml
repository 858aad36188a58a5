# What any command needs to work on a project. docs/profiles/generic.md gives each rule's reason.
profile: generic
default: deny

filesystem:
  direct:
    - /usr
    - /{bin,sbin,lib,lib32,lib64,libx32}
    - /sys
    - /nix/store

  allow_read:
    # Without the system's login script, a login shell keeps the PATH that it is given.
    - {path: /etc/**, except: ['/etc/{profile,zprofile,zsh/zprofile}']}
    - /run/{systemd/resolve/*.conf,current-system/sw/**}
    - /var/{cache/fontconfig,lib/dpkg,lib/ca-certificates}/**
    - ~/.gitconfig
    - ~/.config/git/{config,ignore,attributes}
    - ~/.{terminfo,inputrc,editorconfig,tool-versions}
    # Certificates
    - ${env:SSL_CERT_FILE}
    - ${env:SSL_CERT_DIR}
    - ${env:NODE_EXTRA_CA_CERTS}
    - ${env:REQUESTS_CA_BUNDLE}
    - ${env:CURL_CA_BUNDLE}
    - ${env:GIT_SSL_CAINFO}
    - ${env:CARGO_HTTP_CAINFO}
    - ${env:PIP_CERT}
    # Toolchains
    - ~/.cargo/{bin,config.toml}
    - ${env:CARGO_HOME}/{bin,config.toml}
    - ~/.{rustup,nvm,volta,fnm,pyenv,rbenv,asdf,sdkman/candidates,bun/bin,deno/bin}/**
    - ~/.local/share/{uv/python,uv/tools,mise,fnm,pipx/venvs,pnpm,virtualenvs}/**
    - ~/.local/{lib/python*,lib/node_modules,pipx/venvs}/**
    - ~/.local/bin/{uv,uvx,mise,python*,pip*,poetry,pytest,ruff,mypy,black,node,npm,npx,pnpm,yarn,rg}
    - ~/.config/mise/config.toml
    - ~/.npm-global/{bin,lib}/**
    - ~/{go/bin,sdk,miniconda3,miniforge3,anaconda3}/**
    - ~/.cache/{ms-playwright,puppeteer}/**
    - '{/opt/homebrew,/home/linuxbrew/.linuxbrew}/{bin,sbin,lib,include,share,opt,Cellar,etc/ca-certificates,etc/openssl@3}/**'
    - /opt/{conda,rh,java,maven,gradle,google/chrome,hostedtoolcache}/**
    - ~/.nix-profile/**
    - ${env:RUSTUP_HOME}/**
    - ${env:NVM_DIR}/**
    - ${env:PYENV_ROOT}/**
    - ${env:GOROOT}/**
    - ${env:JAVA_HOME}/**
    - ${env:VIRTUAL_ENV}/{bin,lib,lib64,include,pyvenv.cfg}
    - ${env:CONDA_PREFIX}/**

  allow_write:
    - ${PROJECT}/**
    - ${PROJECT_CACHE}/**

  protect:
    # git runs these. Its settings may change only in keys that name no command.
    - {path: '**/.git/hooks/*', except: ['**/.git/hooks/*.sample']}
    - {path: '**/.git/{modules,worktrees}/*/**/hooks/*', except: ['**/hooks/*.sample']}
    - {path: '**/?*.git/hooks/*', except: ['**/hooks/*.sample']}
    - path: '**/{.git,.git/modules/*/**,.git/worktrees/*/**,?*.git}/{config,config.worktree}'
      except_keys:
        - core.{repositoryformatversion,filemode,bare,logallrefupdates,symlinks,ignorecase,precomposeunicode,worktree}
        - core.{autocrlf,eol,safecrlf,quotepath,abbrev,sparsecheckout,sparsecheckoutcone,untrackedcache}
        - extensions.{objectformat,refstorage,worktreeconfig,relativeworktrees,partialclone}
        - remote.*.{url,pushurl,fetch,push,tagopt,mirror,prune,promisor,partialclonefilter,gh-resolved}
        - remote.pushdefault
        - branch.*.{remote,pushremote,merge,rebase,description,vscode-merge-base,gh-merge-base}
        - submodule.*.{url,active,branch}
        - submodule.active
        - user.{name,email}
        - pull.{rebase,ff}
        - push.{default,autosetupremote}
        - fetch.prune
        - merge.{ff,conflictstyle}
        - rebase.{autostash,autosquash}
        - rerere.enabled
        - index.sparse
        - init.defaultbranch
        - '{commit,tag}.gpgsign'
        - gc.auto
        - lfs.repositoryformatversion
        - advice
        - color
    - {path: '**/.git/config', keys: [core.worktree]}
    - {path: '**/.git', check: git_pointer}
    - {path: '**/{.git,.git/modules/*/**,.git/worktrees/*/**,?*.git}/commondir', check: git_pointer}
    # git tests for symlinks with one named tXXXXXX.
    - {path: '**/.git/{modules,worktrees}/**', kind: symlink, except: ['**/.git/modules/*/**/t??????']}
    # Agents, editors and shells run these when they next start.
    - path: '**/.claude/settings.json'
      except: &elsewhere
        - '**/{node_modules,site-packages}/*/**'
        - ${PROJECT}/**/vendor/*/*/**
        - ${PROJECT_CACHE}/**
        - ${SESSION_TMP}/**
        # These have rules of their own, below and in each agent's profile.
        - ~/.{claude/settings.json,codex/config.toml,gemini/settings.json}
    - {path: '**/.claude/settings.local.json', except_keys: ['permissions.{allow,ask}'], except: *elsewhere}
    - {path: '**/.claude/hooks/**', except: *elsewhere}
    - {path: '**/{.mcp.json,.aider.conf.yml,opencode.json,opencode.jsonc}', except: *elsewhere}
    - {path: '**/.codex/{config.toml,hooks.json,.env,rules}', except: *elsewhere}
    - {path: '**/.gemini/{settings.json,.env,extensions}', except: *elsewhere}
    - {path: '**/.opencode/{plugin,plugins,tool,tools,package.json}', except: *elsewhere}
    - {path: '**/.cursor/{mcp,hooks,cli}.json', except: *elsewhere}
    - {path: '**/.vscode/{tasks,settings,launch,mcp}.json', except: *elsewhere}
    - {path: '**/.envrc', except: *elsewhere}
    - path: ~/.{claude.json,claude/settings.json,codex/config.toml,gemini/settings.json}
      keys: [hooks, env, apiKeyHelper, statusLine, notify, tools, mcpServers, mcp_servers, projects.*.mcpServers]
    - ~/.{bashrc,bash_profile,bash_login,bash_logout,bash_aliases,profile,zshrc,zshenv,zprofile,zlogin,gitconfig}
    - ~/.config/{fish,git,autostart,systemd,environment.d}/**
    - ~/.ssh/{config,rc,authorized_keys}

  redact:
    - {path: '**/.env', kind: file, except: *elsewhere}
    - path: '**/.env.*'
      kind: file
      except:
        - '**/.env.{example,sample,template,dist,defaults,schema}'
        - '**/.env.*.{example,sample,template,dist}'
        - '**/{node_modules,site-packages}/*/**'
        - ${PROJECT}/**/vendor/*/*/**
        - ${PROJECT_CACHE}/**
        - ${SESSION_TMP}/**
    # Nothing grants these. The rules are here for the day that something does.
    - '**/.aws/{credentials,sso/cache,cli/cache}'
    - '**/.config/{gcloud,gh/hosts.yml,git/credentials}'
    - '**/.{azure,kube/config,docker/config.json}'
    - '**/.{netrc,git-credentials,pypirc,pgpass}'
    - '**/.cargo/{credentials,credentials.toml}'

  deny:
    - {path: ~/.ssh/id_*, except: [~/.ssh/*.pub]}
    - ~/.gnupg/{private-keys-v1.d,secring.gpg}
    - path: '**/{id_rsa,id_dsa,id_ecdsa,id_ecdsa_sk,id_ed25519,id_ed25519_sk,*.ppk,*.p12,*.pfx,*.key,key.pem,*[-_.]key.pem,privkey.pem,private.pem}'
      kind: file
      except:
        - '**/{node_modules,site-packages}/*/**'
        - ${PROJECT}/**/{vendor,test,tests,testdata,fixtures}/**
        - ${PROJECT_CACHE}/**
        - ${SESSION_TMP}/**
        - /usr/{lib,share}/**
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
    - '{SSL_CERT_FILE,SSL_CERT_DIR,NODE_EXTRA_CA_CERTS,REQUESTS_CA_BUNDLE,CURL_CA_BUNDLE,GIT_SSL_CAINFO,CARGO_HTTP_CAINFO,PIP_CERT}'
    - GIT_{AUTHOR,COMMITTER}_{NAME,EMAIL,DATE}
    - '{CC,CXX,CFLAGS,CXXFLAGS,CPPFLAGS,LDFLAGS,MAKEFLAGS,PKG_CONFIG_PATH,RUSTFLAGS,RUST_BACKTRACE,RUST_LOG,NODE_ENV}'
    - '{RUSTUP_HOME,RUSTUP_TOOLCHAIN,NVM_DIR,NVM_BIN,VOLTA_HOME,PYENV_ROOT,PYENV_VERSION,VIRTUAL_ENV,CONDA_PREFIX,GOROOT,JAVA_HOME,HOMEBREW_PREFIX}'
    - '{GOPROXY,GOPRIVATE,GOFLAGS,GOTOOLCHAIN,PIP_INDEX_URL,UV_DEFAULT_INDEX,npm_config_registry,NPM_CONFIG_REGISTRY}'
  # Each project has caches of its own, so that none can poison what another will run.
  inject:
    XDG_CACHE_HOME: ${PROJECT_CACHE}
    CARGO_HOME: ${PROJECT_CACHE}/cargo
    npm_config_cache: ${PROJECT_CACHE}/npm
    PNPM_HOME: ${PROJECT_CACHE}/pnpm-home
    YARN_GLOBAL_FOLDER: ${PROJECT_CACHE}/yarn-berry
    BUN_INSTALL_CACHE_DIR: ${PROJECT_CACHE}/bun
    GOPATH: ${PROJECT_CACHE}/go
    GRADLE_USER_HOME: ${PROJECT_CACHE}/gradle
    MAVEN_OPTS: -Dmaven.repo.local=${PROJECT_CACHE}/maven
    PLAYWRIGHT_BROWSERS_PATH: ${HOME}/.cache/ms-playwright
