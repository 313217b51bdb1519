<!-- Spring Boot's names for the files, at a smaller size. The line's pattern comes from a property. -->
<configuration>
  <appender name="file" class="ch.qos.logback.core.rolling.RollingFileAppender">
    <file>logs/app.log</file>
    <encoder><pattern>${line}</pattern></encoder>
    <rollingPolicy class="ch.qos.logback.core.rolling.SizeAndTimeBasedRollingPolicy">
      <fileNamePattern>logs/app.log.%d{yyyy-MM-dd}.%i.gz</fileNamePattern>
      <maxFileSize>50KB</maxFileSize>
    </rollingPolicy>
  </appender>
  <root level="info"><appender-ref ref="file"/></root>
</configuration>
