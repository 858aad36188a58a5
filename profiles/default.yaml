# For a command that no profile claims.
profile: default
extends: defaults/generic

filesystem:
  deny:
    # An unknown program might load a stub's masks as real settings.
    - path: '**/.env'
      kind: file
      except:
        - &packages '{**/{node_modules,site-packages}/*,${PROJECT}/**/vendor/*/*,${PROJECT_CACHE},${SESSION_TMP}}/**'
    - {path: '**/{.env~,#.env*#}', kind: file, except: [*packages]}
    - path: '**/.env.*'
      kind: file
      except:
        - '**/.env.{example,sample,template,dist,defaults,schema,d.ts}'
        - '**/.env.*.{example,sample,template,dist}'
        # The names under which editors and patch save a template.
        - '**/.env{*.example,*.sample,*.template,*.dist,.defaults,.schema,.d.ts}{~,.bak,.orig,.rej,.sw?,.tmp*,.[0-9]*,.o??????}'
        - *packages
    # These stay absent even under a wide --allow-read.
    - ~/.{aws,azure,kube,config/gcloud}/**
    - '**/.aws/credentials'
