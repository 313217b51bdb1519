/**
 * A checkpoint storage for SeaTunnel's engine, on a disk or S3. The engine finds it by the type
 * {@code onceward}, and no program uses these classes.
 */
package onceward.seatunnel;
