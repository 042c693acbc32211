//! The libraries know no flags. Their messages name options in fixed words, which become flags here.

const FLAGS: &[(&str, &str)] = &[
    (ddlq_queue::option_names::QUEUE_PATH, "--queue-path"),
    (ddlq_config::option_names::ADDRESS, "--zookeeper"),
    (ddlq_config::option_names::TLS, "--zookeeper-tls"),
    (ddlq_config::option_names::ACCEPTS_ANY_CERTIFICATE, "--zookeeper-tls-no-verify"),
    (ddlq_config::option_names::CA, "--zookeeper-ca"),
    (ddlq_config::option_names::CERTIFICATE, "--zookeeper-cert"),
    (ddlq_config::option_names::KEY, "--zookeeper-key"),
    (ddlq_executor::option_names::FORCE, "--force"),
    (ddlq_executor::option_names::FORMAT_VERSION, "--entry-format"),
];

pub fn name_flags(mut message: String) -> String {
    for (words, flag) in FLAGS {
        message = message.replace(words, flag);
    }
    message
}
