use super::task::{Task, Toolchain, task};

const PYPROJECT: &str = "[project]\nname = 'app'\nversion = '1.0'\nscripts.app = 'app:main'
[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";

fn python() -> Task {
    task().with(Toolchain::Python)
}

fn package() -> Task {
    python()
        .file("pyproject.toml", PYPROJECT)
        .file("src/app/__init__.py", "def main(): print('app')\n")
}

#[test]
fn pip_installs_into_a_venv_named_dot_env_and_uninstalls() {
    task().check(
        "python3 -m venv .env; . .env/bin/activate; pip install -q greet certifi; greet
        cat .env/lib/*/site-packages/greet/.env; grep -qc BEGIN $(python -m certifi); pip uninstall -qy greet; pip freeze",
        "hello True\nSHIPPED=yes\ncertifi==2025.8.3\nsix==1.17.0\n",
    );
}

#[test]
fn pip_builds_the_project_in_isolation_and_installs_it_editable() {
    package().given("python3 -m venv --without-pip .venv").check(
        "python3 -m pip --python .venv/bin/python install -q -e .; sed -i s/app/edited/ src/app/__init__.py; .venv/bin/app",
        "edited\n",
    );
}

#[test]
fn uv_starts_a_project_and_links_a_dependency_from_its_cache() {
    python().varying(&["**/*.dist-info/{RECORD,uv_cache.json}"]).check(
        "uv init -q --no-package --name app; uv add -q greet; uv run -q greet; stat -c %h .venv/lib/*/site-packages/six.py",
        "hello True\n2\n",
    );
}

#[test]
fn uv_runs_a_tool_in_an_environment_of_its_own() {
    python().check("uv tool run -q greet", "hello True\n");
}

#[test]
fn uv_builds_a_source_archive_and_a_wheel() {
    package().varying(&["dist/app*"]).check(
        "uv build -q; ls dist",
        "app-1.0-py3-none-any.whl\napp-1.0.tar.gz\n",
    );
}

#[test]
fn pytest_fails_and_then_passes_after_a_fix() {
    let test = "def test_round_trip(tmp_path):
    (tmp_path / '.env').write_text('A=1')
    assert (tmp_path / '.env').read_text() == 'A=wrong'\n";
    python().file("test_it.py", test).check(
        "python3 -m pytest -q >/dev/null || echo failed; sed -i s/wrong/1/ test_it.py; python3 -m pytest -q --lf | grep -o '1 passed'",
        "failed\n1 passed\n",
    );
}

#[test]
fn ruff_fixes_and_formats() {
    python()
        .file("a.py", "import os\nx=[1,\n2]\n")
        .varying(&[".ruff_cache/*/*"])
        .check(
            "ruff check -q --fix --select F; ruff format -q; cat a.py",
            "x = [1, 2]\n",
        );
}

#[test]
fn python_shares_work_between_processes() {
    let program = "import multiprocessing as mp
if __name__ == '__main__':
    with mp.get_context('forkserver').Pool(2) as pool, mp.Manager() as manager:
        print(manager.list(pool.map(abs, [-1, -2])))\n";
    task()
        .file("pool.py", program)
        .check("python3 pool.py", "[1, 2]\n");
}
