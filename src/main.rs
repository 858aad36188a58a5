fn main() -> std::process::ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    keep_to_built_in_name_services();
    aixgate::cli::main()
}

/// A static glibc still loads the plug-ins that /etc/nsswitch.conf names, and crashes in them.
/// Since 2.34 it has `files` and `dns` within itself.
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
fn keep_to_built_in_name_services() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [
        (c"passwd", c"files"),
        (c"group", c"files"),
        (c"services", c"files"),
        (c"hosts", c"files dns"),
    ] {
        // SAFETY: both are C strings that last for good, and there is no other thread yet.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
