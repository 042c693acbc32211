//! Having a test here also makes `cargo test` build the binary, which the workspace's test package runs.

#[test]
fn prints_its_version() {
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_ddlq")).arg("--version").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stdout), concat!("ddlq ", env!("CARGO_PKG_VERSION"), "\n"));
}
