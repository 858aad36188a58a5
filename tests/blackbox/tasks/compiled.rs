//! C, C++, Go and Java.

use super::task::{REGISTRIES, Task, task};

fn c() -> Task {
    task()
        .file(
            "main.c",
            "#include <stdio.h>\nint two(void);\nint main(void) { printf(\"%d\\n\", two()); }\n",
        )
        .file("two.c", "int two(void) { return 2; }\n")
}

fn go() -> Task {
    task().file("go.mod", "module app\n\ngo 1.19\n")
}

#[test]
fn make_builds_in_parallel_and_then_only_what_changed() {
    c().file("Makefile", "main: main.o two.o\n").check(
        "make -sj2; ./main; make -q; touch -d '1 minute ago' two.o; make | grep -c -- ' -c '",
        "2\n1\n",
    );
}

#[test]
fn gcc_links_static_and_shared_libraries() {
    c().check(
        "gcc -c two.c; ar rcs libtwo.a two.o; gcc main.c libtwo.a -o static; strip static; ./static
        gcc -shared -fPIC two.c -o libtwo.so; gcc main.c -L. -ltwo '-Wl,-rpath,$ORIGIN' -o shared; ./shared",
        "2\n2\n",
    );
}

#[test]
fn gcov_measures_coverage() {
    c().varying(&["*.gc{no,da}", "main"]).check(
        "gcc --coverage main.c two.c -o main; ./main; gcov main-two | tail -1",
        "2\nLines executed:100.00% of 1\n",
    );
}

#[test]
fn cmake_and_ninja_build_test_and_install() {
    let lists =
        "cmake_minimum_required(VERSION 3.16)\nproject(app C)\nadd_executable(app main.c two.c)
enable_testing()\nadd_test(runs app)\ninstall(TARGETS app)\n";
    c().file("CMakeLists.txt", lists).varying(&["build"]).check(
        "{ cmake -GNinja -B build; ninja -C build; ninja -C build test; cmake --install build --prefix out; } >&2; out/bin/app",
        "2\n",
    );
}

#[test]
fn go_fetches_a_module_builds_and_vendors_it() {
    go().file(
        "main.go",
        "package main\nimport \"example.com/greet\"\nfunc main() { println(greet.Word) }\n",
    )
    .varying(&["app"])
    .check(
        "go mod tidy; go build; ./app 2>&1; go mod vendor; cat vendor/example.com/greet/.env",
        "hello\nSHIPPED=yes\n",
    );
}

#[test]
fn go_formats_and_tests() {
    go().file(
        "a_test.go",
        "package app\nimport \"testing\"\nfunc TestDir(t *testing.T){t.TempDir()}\n",
    )
    .check(
        "gofmt -l -w .; go test -vet=off | grep PASS",
        "a_test.go\nPASS\n",
    );
}

const MAIN: &str = "public class Main { public static void main(String[] args) throws Exception {
    System.out.println(java.io.File.createTempFile(\"app\", null).delete()); } }";

#[test]
fn javac_compiles_and_jar_packs() {
    task().file("Main.java", MAIN).varying(&["app.jar"]).check(
        "javac -d classes Main.java; jar -cfe app.jar Main -C classes .; java -jar app.jar",
        "true\n",
    );
}

#[test]
fn maven_fetches_its_plugins_and_compiles() {
    let settings = format!(
        "<settings><mirrors><mirror><id>ours</id><mirrorOf>*</mirrorOf><url>{REGISTRIES}/maven</url></mirror></mirrors></settings>"
    );
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>app</groupId><artifactId>app</artifactId><version>1</version>
        <properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties></project>";
    // Java takes the home folder from the user database, which knows nothing of this one.
    task()
        .file("settings.xml", &settings)
        .file("pom.xml", pom)
        .file("src/main/java/Main.java", MAIN)
        .check(
            r#"plugin=org.apache.maven.plugins:maven-compiler-plugin; version=$(ls /usr/share/maven-repo/org/apache/maven/plugins/maven-compiler-plugin | tail -1)
            MAVEN_OPTS="${MAVEN_OPTS-} -Duser.home=$HOME" mvn -q -B -s settings.xml $plugin:$version:compile >&2; java -cp target/classes Main"#,
            "true\n",
        );
}
