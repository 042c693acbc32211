//! The names that say that a value is secret.

/// Whether a setting, column or key of this name holds a secret, wherever it stands.
pub(super) fn is_secret(name: &str) -> bool {
    const ENDINGS: &[&str] = &[
        "password",
        "passwd",
        "passphrase",
        "pwd",
        "secret",
        "token",
        "access_key",
        "accesskey",
        "access_key_id",
        "account_key",
        "accountkey",
        "api_key",
        "api-key",
        "apikey",
        "private_key",
        "secret_key",
        "encryption_key",
        "key_base64",
        "key_hex",
        "credential",
        "credentials",
        "credential_file",
        "auth_header",
        "authorization",
        "signature",
        "password_sha256_hex",
        "connection_string",
        "aws_external_id",
        "role_session_name",
        "nats_server_list",
        "_pem",
    ];
    ENDINGS.iter().any(|ending| ends_with(name, ending)) && !name.eq_ignore_ascii_case("insert_deduplication_token")
}

/// The same for a URL's parameter or an engine's named argument, where a wider guess costs little.
pub(super) fn is_secret_parameter(name: &str) -> bool {
    const PARTS: &[&str] = &["key", "passw", "secret", "token", "credential", "signature", "x-amz-", "x-goog-"];
    const NAMES: &[&str] = &["sig", "expires", "googleaccessid", "external_id", "authmechanismproperties"];
    let name = crate::escape::unescape_file_name(name).to_ascii_lowercase();
    is_secret(&name) || NAMES.contains(&&*name) || PARTS.iter().any(|part| name.contains(part))
}

/// Whether a setting of this name holds a URL whose user name is secret too.
pub(super) fn is_storage_url(name: &str) -> bool {
    ["format_avro_schema_registry_url", "url_base", "s3_base", "nats_url", "rabbitmq_address"]
        .iter()
        .any(|known| name.eq_ignore_ascii_case(known))
}

fn ends_with(name: &str, ending: &str) -> bool {
    let name = name.as_bytes();
    name[name.len().saturating_sub(ending.len())..].eq_ignore_ascii_case(ending.as_bytes())
}
