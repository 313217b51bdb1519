package onceward.flink;

/** Takes over {@code s3a://}, as its superclass does {@code s3://}. */
public final class S3aFactory extends S3Factory {
  @Override
  String wantedScheme() {
    return "s3a";
  }
}
