//! The libraries know no flags. Their messages name options in fixed words, which become flags here.

const FLAGS: &[(&str, &str)] = &[
    (ddlq_queue::option_names::QUEUE_PATH, "--queue-path"),
    (ddlq_executor::option_names::FORCE, "--force"),
    (ddlq_executor::option_names::FORMAT_VERSION, "--entry-format"),
];

pub fn name_flags(mut message: String) -> String {
    for (words, flag) in FLAGS {
        message = message.replace(words, flag);
    }
    message
}
