//! A private CA for one test, made by OpenSSL.

use crate::world::World;

/// Makes `ca`, `server` (for 127.0.0.1), `client`, and three that a client must refuse:
/// `stranger` from another CA, `misnamed` and `expired`. Each is `NAME.pem` and `NAME.key` in `~/.aixgate`.
pub fn make(world: &World) {
    world.mkdir(&world.path("~/.aixgate"));
    let script = r#"
        set -e; cd ~/.aixgate
        new() { openssl req -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj "/CN=$1" -keyout "$1.key" "${@:2}"; }
        issue() {
            new "$1" | openssl x509 -req -CA "$2.pem" -CAkey "$2.key" -days "$4" -out "$1.pem" \
                -extfile <(echo "subjectAltName=$3")
        }
        new ca -x509 -out ca.pem
        new other-ca -x509 -out other-ca.pem
        issue server ca IP:127.0.0.1 2
        issue client ca DNS:laptop.example 2
        issue stranger other-ca IP:127.0.0.1 2
        issue misnamed ca DNS:siem.example 2
        issue expired ca IP:127.0.0.1 -1"#;
    world.outside(script).ok();
}
