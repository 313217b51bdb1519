<!-- The generations' names come from a property. -->
<Configuration>
  <Appenders>
    <RollingFile name="file" fileName="logs/app.log" filePattern="logs/${sys:generations}">
      <PatternLayout pattern="%m%n"/>
      <SizeBasedTriggeringPolicy size="50KB"/>
      <DefaultRolloverStrategy max="1000" fileIndex="${sys:newest}"/>
    </RollingFile>
  </Appenders>
  <Loggers>
    <Root level="info"><AppenderRef ref="file"/></Root>
  </Loggers>
</Configuration>
