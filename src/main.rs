fn main() -> std::process::ExitCode {
    aixgate::cli::main()
}
