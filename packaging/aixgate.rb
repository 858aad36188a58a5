# packaging/publish fills in a release's address and checksums.
class Aixgate < Formula
  desc "Sandbox and signed audit ledger for AI coding agents"
  homepage "@HOMEPAGE@"
  version "@VERSION@"
  license "MIT"

  on_macos do
    url "@URL@/aixgate-macos-universal.tar.gz"
    sha256 "@macos-universal@"
  end

  on_linux do
    on_intel do
      url "@URL@/aixgate-linux-x86_64.tar.gz"
      sha256 "@linux-x86_64@"
    end
    on_arm do
      url "@URL@/aixgate-linux-aarch64.tar.gz"
      sha256 "@linux-aarch64@"
    end
  end

  def install
    bin.install "bin/aixgate"
    man1.install Dir["share/man/man1/*"]
    bash_completion.install "share/bash-completion/completions/aixgate"
    zsh_completion.install "share/zsh/site-functions/_aixgate"
    fish_completion.install "share/fish/vendor_completions.d/aixgate.fish"
  end

  def caveats
    "Run `aixgate doctor` to try the sandbox on this machine."
  end

  # Homebrew runs tests in a sandbox of its own, and one cannot start inside another.
  test do
    (testpath/"shop").mkpath
    cd "shop" do
      assert_match(/^deny /, shell_output("#{bin}/aixgate policy explain .env"))
    end
  end
end
