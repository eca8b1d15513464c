<?xml version="1.0" encoding="UTF-8"?>
<!-- `mvn dependency:copy-dependencies` puts -Dsdk of -Dsdk.version into -Dout. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <groupId>rollcall.test</groupId>
  <artifactId>features</artifactId>
  <version>1</version>

  <dependencies>
    <dependency>
      <groupId>com.alibaba.nacos</groupId>
      <artifactId>${sdk}</artifactId>
      <version>${sdk.version}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-simple</artifactId>
      <version>1.7.36</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId>
      <artifactId>slf4j-api</artifactId>
      <version>1.7.36</version>
    </dependency>
  </dependencies>

  <build>
    <plugins>
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.8.1</version>
        <configuration>
          <outputDirectory>${out}</outputDirectory>
        </configuration>
      </plugin>
    </plugins>
  </build>
</project>
