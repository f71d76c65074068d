fn main() -> std::process::ExitCode {
    reconcile_core::main::<aws_operator::AwsOperator>()
}
